#include "source/capture/comments.h"

#include <errno.h>
#include <stdlib.h>

#include "base/timestamp.h"
#include "base/url.h"
#include "source/capture/process_cache.h"

/*
 * Capture tools cut a command line at some 4 KiB, and end it with this mark. On a short line the
 * dots belong to the command, as in `go vet ./...`.
 */
#define CUT_MARK BYTES("...")
#define MIN_CUT_LENGTH 1000

enum value {
	PID,
	EXECUTABLE,
	ARGUMENTS,
	PARENT_PID,
	PARENT_EXECUTABLE,
	PARENT_ARGUMENTS,
	USER_ID,
	CONTAINER_ID,
	CONTAINER_NAMES, /* in the order of enum container_name */
	FRAMEWORK = CONTAINER_NAMES + CONTAINER_NAME_COUNT,
	THREAD_NAME,
	GUID,
	START,
	TRUNCATED,
	USER,
	DIRECTORY,
	CGROUP,
	PARENT_GUID,
	PARENT_USER,
	AGENT_GUID,
	AGENT_EVIDENCE,
	AGENT_ARGUMENTS,
	AGENT_PACKAGES,
	NAMESPACE,
	STAND_IN,
	VALUE_COUNT
};

struct key {
	const char *name;
	size_t length;
	enum value value;
	/*
	 * Nothing is escaped, and a process chooses its arguments and its threads' names. Such a
	 * value stands last in its comment, and a newline in it must not start another key.
	 */
	bool to_the_end;
};

#define NAME(literal) literal, sizeof(literal) - 1

static const struct key keys[] = {
	{ NAME("PID"), PID, false },
	{ NAME("Cmd"), EXECUTABLE, false },
	{ NAME("Command"), EXECUTABLE, false },
	{ NAME("Args"), ARGUMENTS, true },
	{ NAME("ParentPID"), PARENT_PID, false },
	{ NAME("ParentCmd"), PARENT_EXECUTABLE, false },
	{ NAME("ParentCommand"), PARENT_EXECUTABLE, false },
	{ NAME("ParentArgs"), PARENT_ARGUMENTS, true },
	{ NAME("UserId"), USER_ID, false },
	{ NAME("ContainerId"), CONTAINER_ID, false },
	{ NAME("ContainerName"), CONTAINER_NAMES + CONTAINER_NAME, false },
	{ NAME("ContainerImage"), CONTAINER_NAMES + CONTAINER_IMAGE, false },
	{ NAME("PodName"), CONTAINER_NAMES + CONTAINER_POD, false },
	{ NAME("PodNamespace"), CONTAINER_NAMES + CONTAINER_NAMESPACE, false },
	{ NAME("AgentFramework"), FRAMEWORK, false },
	{ NAME("ThreadName"), THREAD_NAME, true },
	{ NAME("ProcessGuid"), GUID, false },
	{ NAME("ProcessStart"), START, false },
	{ NAME("ArgsTruncated"), TRUNCATED, false },
	{ NAME("User"), USER, false },
	{ NAME("Directory"), DIRECTORY, false },
	{ NAME("Cgroup"), CGROUP, false },
	{ NAME("ParentGuid"), PARENT_GUID, false },
	{ NAME("ParentUser"), PARENT_USER, false },
	{ NAME("AgentGuid"), AGENT_GUID, false },
	{ NAME("AgentEvidence"), AGENT_EVIDENCE, false },
	{ NAME("AgentArgs"), AGENT_ARGUMENTS, false },
	{ NAME("AgentPackages"), AGENT_PACKAGES, false },
	{ NAME("NetworkNamespace"), NAMESPACE, false },
	{ NAME("StandIn"), STAND_IN, false },
};

static const char *const stand_in_names[] = {
	[STAND_IN_UNANSWERED] = "unanswered",
	[STAND_IN_ESTABLISHED] = "established",
	[STAND_IN_REFUSED] = "refused",
	[STAND_IN_UNROUTABLE] = "unroutable",
};

static const struct counter_def bad_numbers_def = {
	"capture_bad_comments", COUNTER_LOSS, "process and user ids in comments that are no numbers"
};

struct comments {
	struct bytes values[VALUE_COUNT]; /* of the current packet; the first of each wins */
	struct buffer exact[VALUE_COUNT]; /* hold those of them that were decoded */
	struct process *recorded;         /* of the last packet that stated a GUID */
	struct process_cache *cache;
	struct counter *bad_numbers;
};

int comments_open(struct comments **out, struct counters *counters)
{
	struct comments *c = calloc(1, sizeof(*c));

	if (!c)
		return -ENOMEM;
	c->bad_numbers = counters_register(counters, &bad_numbers_def, 1);
	int err = c->bad_numbers ? process_cache_open(&c->cache, counters) : -ENOMEM;
	if (err) {
		comments_close(c);
		return err;
	}
	*out = c;
	return 0;
}

void comments_close(struct comments *c)
{
	if (!c)
		return;
	for (size_t i = 0; i < VALUE_COUNT; i++)
		buffer_free(&c->exact[i]);
	process_release(c->recorded);
	process_cache_close(c->cache);
	free(c);
}

static const struct key *key_named(struct bytes name)
{
	for (size_t i = 0; i < COUNT_OF(keys); i++)
		if (bytes_equal(name, bytes_make(keys[i].name, keys[i].length)))
			return &keys[i];
	return NULL;
}

static void take_exact(struct comments *c, enum value which, struct bytes encoded)
{
	buffer_clear(&c->exact[which]);
	url_decode(&c->exact[which], bytes_trim(encoded));
	c->values[which] = buffer_bytes(&c->exact[which]);
}

void comments_add(struct comments *c, struct bytes comment)
{
	/* Some writers count a terminator in the option's length. */
	while (comment.len && comment.p[comment.len - 1] == 0)
		comment.len--;
	while (comment.len) {
		struct bytes from_here = comment, line = bytes_split(&comment, '\n');
		size_t colon = bytes_find(line, ':');
		struct bytes name = bytes_trim(bytes_first(line, colon));
		bool exact = bytes_starts(name, BYTES(COMMENTS_EXACT_PREFIX));
		const struct key *key =
			key_named(exact ? bytes_after(name, strlen(COMMENTS_EXACT_PREFIX)) : name);

		if (!key || colon == line.len)
			continue;
		struct bytes value = bytes_after(key->to_the_end ? from_here : line, colon + 1);
		if (exact)
			take_exact(c, key->value, value);
		else if (!c->values[key->value].len)
			c->values[key->value] = bytes_trim(value);
		if (key->to_the_end)
			return;
	}
}

static bool read_number(struct comments *c, enum value which, uint64_t max, uint64_t *number)
{
	if (!c->values[which].len)
		return false;
	if (bytes_to_number(c->values[which], max, number))
		return true;
	counter_add(c->bad_numbers, 1);
	return false;
}

static bool read_id(struct comments *c, enum value which, uint32_t *id)
{
	uint64_t number;

	if (!read_number(c, which, UINT32_MAX, &number))
		return false;
	*id = (uint32_t)number;
	return true;
}

static struct process_facts read_command(struct comments *c, enum value pid, enum value executable,
                                         enum value arguments)
{
	struct process_facts facts = { .executable = c->values[executable],
		                       .command_line = c->values[arguments] };

	read_id(c, pid, &facts.pid);
	if (facts.command_line.len >= MIN_CUT_LENGTH && bytes_ends(facts.command_line, CUT_MARK)) {
		facts.command_line.len -= CUT_MARK.len;
		facts.truncated = true;
	}
	return facts;
}

/* A recording states all that is known each time, so nothing is merged from earlier packets. */
static struct process *read_recorded(struct comments *c, struct process_facts facts,
                                     struct process_facts parent)
{
	uint64_t start = 0;

	read_number(c, START, TIMESTAMP_MAX, &start);
	facts.start = (int64_t)start;
	facts.guid = c->values[GUID];
	facts.command_line = c->values[ARGUMENTS];
	facts.truncated = c->values[TRUNCATED].len;
	facts.user = c->values[USER];
	facts.directory = c->values[DIRECTORY];
	facts.cgroup = c->values[CGROUP];
	facts.evidence = c->values[AGENT_EVIDENCE];
	facts.agent_packages = c->values[AGENT_PACKAGES];
	facts.agent_id = c->values[AGENT_GUID];
	facts.agent_command_line = c->values[AGENT_ARGUMENTS];
	parent.guid = c->values[PARENT_GUID];
	parent.command_line = c->values[PARENT_ARGUMENTS];
	parent.user = c->values[PARENT_USER];

	facts.parent = parent.guid.len ? process_new(&parent) : NULL;
	process_release(c->recorded);
	c->recorded = facts.parent || !parent.guid.len ? process_new(&facts) : NULL;
	process_release(facts.parent);
	return c->recorded;
}

void comments_read_packet(struct comments *c, struct packet *packet)
{
	read_number(c, NAMESPACE, UINT64_MAX, &packet->netns);
	for (enum stand_in s = STAND_IN_UNANSWERED; s < COUNT_OF(stand_in_names); s++)
		if (c->values[STAND_IN].len &&
		    bytes_equal(c->values[STAND_IN], comments_stand_in_name(s)))
			packet->stand_in = s;
}

struct bytes comments_stand_in_name(enum stand_in stand_in)
{
	return bytes_of(stand_in_names[stand_in]);
}

bool comments_are_newer(struct bytes comment)
{
	return bytes_starts(comment, BYTES(COMMENTS_VERSION_KEY)) &&
	       !bytes_equal(comment, BYTES(COMMENTS_VERSION_KEY COMMENTS_VERSION));
}

int comments_finish(struct comments *c, struct process **out)
{
	struct process_facts facts = read_command(c, PID, EXECUTABLE, ARGUMENTS);
	struct process_facts parent =
		read_command(c, PARENT_PID, PARENT_EXECUTABLE, PARENT_ARGUMENTS);

	facts.has_uid = read_id(c, USER_ID, &facts.uid);
	facts.container_id = c->values[CONTAINER_ID];
	memcpy(facts.container, &c->values[CONTAINER_NAMES], sizeof(facts.container));
	facts.framework = c->values[FRAMEWORK];
	/* ptcpdump gives PID 0 when it does not know. */
	bool named = facts.pid || facts.framework.len || c->values[GUID].len;
	if (c->values[GUID].len)
		*out = read_recorded(c, facts, parent);
	else
		*out = named ? process_cache_get(c->cache, &facts, parent.pid ? &parent : NULL)
		             : NULL;
	memset(c->values, 0, sizeof(c->values));
	return *out || !named ? 0 : -ENOMEM;
}
