/* What --enforce and --egress say. */
#ifndef STRAYFLOW_ENFORCE_SETTINGS_H
#define STRAYFLOW_ENFORCE_SETTINGS_H

enum enforce_mode {
	ENFORCE_OFF,
	ENFORCE_AUDIT, /* takes the decisions of ENFORCE_BLOCK, and only reports them */
	ENFORCE_BLOCK,
};

enum egress {
	EGRESS_ANY,
	EGRESS_DECLARED,
};

struct enforce_settings {
	unsigned mode;   /* enum enforce_mode; a reload leaves it as it was at the start */
	unsigned egress; /* enum egress */
};

#endif
