/* What the three spellings of Sysmon's events share. */
#ifndef STRAYFLOW_SOURCE_LOGS_FORMATS_SYSMON_H
#define STRAYFLOW_SOURCE_LOGS_FORMATS_SYSMON_H

#include "source/logs/record.h"

#define SYSMON_CHANNEL_END "-Sysmon/Operational"

/*
 * Makes a record whose native fields have Sysmon's names into a process, connection or DNS event.
 * A record of another channel is left as it is.
 */
void sysmon_convert(struct record *r);
/* Reads a message of Sysmon for Linux. False, and no change, if it is not an event. */
bool sysmon_read_xml(struct record *r, struct bytes message);

#endif
