/*
 * An event's fields as OCSF objects. Each function adds one member to the open object, or none if
 * the event lacks what the schema requires of it. What none of them took goes under ocsf_rest().
 */
#ifndef STRAYFLOW_OUTPUT_FORMAT_ENCODER_OCSF_OBJECTS_H
#define STRAYFLOW_OUTPUT_FORMAT_ENCODER_OCSF_OBJECTS_H

#include "output/format/encoder_json.h"

#define OCSF_UNKNOWN 0
#define OCSF_OTHER 99

/* Start with `json` and `event`, and the rest zero. */
struct ocsf_writer {
	struct json_writer *json;
	const struct event *event;
	bool taken[FIELD_COUNT];
};

void ocsf_key(struct ocsf_writer *w, const char *key);
void ocsf_begin(struct ocsf_writer *w, const char *key); /* ends with json_end_object() */
void ocsf_text(struct ocsf_writer *w, const char *key, const char *text); /* none if empty */
void ocsf_number(struct ocsf_writer *w, const char *key, int64_t number);
void ocsf_time(struct ocsf_writer *w, const char *key, int64_t time);

bool ocsf_has_process(const struct event *e);
bool ocsf_has_endpoint(const struct event *e);
bool ocsf_has_request(const struct event *e);
/* From 1, as HTTP Activity numbers them; 0 if the schema does not list the event's method. */
int ocsf_method_id(const struct event *e);

void ocsf_process(struct ocsf_writer *w);
void ocsf_actor(struct ocsf_writer *w);
/* `actor` for an exec: the parent, or else the process itself. */
void ocsf_launcher(struct ocsf_writer *w);
void ocsf_container(struct ocsf_writer *w);
/* Both endpoints, and connection_info. */
void ocsf_flow(struct ocsf_writer *w);
/* http_request and http_response. */
void ocsf_http(struct ocsf_writer *w);
void ocsf_query(struct ocsf_writer *w);
/* answers, rcode and rcode_id. */
void ocsf_answers(struct ocsf_writer *w);
/* Adds a member for each field that was not taken, and for the event's origin. */
void ocsf_rest(struct ocsf_writer *w);

#endif
