#include "redis/sentinel.h"

#define MAX_NOTICES 64

static int ask(struct redis_node *node, struct bytes name, struct redis_address *master,
               struct error *error)
{
	const struct bytes words[] = { BYTES("SENTINEL"), BYTES("get-master-addr-by-name"), name };
	redisReply *reply = NULL;
	int err = redis_node_call(node, words, COUNT_OF(words), &reply, error);

	if (!err && !redis_address_set(master, redis_item_of(reply, 0), redis_item_of(reply, 1)))
		err = error_set(error, -EPERM, "it knows no master named '%.*s'", BYTES_ARG(name));
	freeReplyObject(reply);
	return err;
}

int sentinel_ask(struct redis_node **watch, struct redis_address *master,
                 const struct redis_url *url, const struct transport_peer *sentinel,
                 struct transport_limits limits, struct error *error)
{
	/* The Sentinel that leads a failover names the new master from its promotion on. */
	const struct bytes subscribe[] = { BYTES("SUBSCRIBE"), BYTES("+switch-master"),
		                           BYTES("+promoted-slave") };
	struct redis_node *node = NULL;
	int err = redis_node_open(&node, sentinel, url->sentinel_user, url->sentinel_password,
	                          limits, error);

	if (!err)
		err = ask(node, url->sentinel, master, error);
	if (err && strstr(error->text, "password_file="))
		error_format(error, "it wants a password: ?sentinel_password_file=PATH");
	if (err)
		redis_blame(error, "the Sentinel at", sentinel);
	if (err || redis_node_call(node, subscribe, COUNT_OF(subscribe), NULL, error))
		redis_node_close(node);
	else
		*watch = node;
	return err;
}

int sentinel_confirm_master(struct redis_node *node, struct error *error)
{
	redisReply *reply = NULL;
	int err = redis_node_call(node, &BYTES("ROLE"), 1, &reply, error);

	if (!err && !bytes_equal(redis_item_of(reply, 0), BYTES("master")))
		err = error_set(error, -EAGAIN, "it is not the master now");
	freeReplyObject(reply);
	return err;
}

/* The next message of the Sentinel's subscription, or NULL. One read may have brought several. */
static redisReply *next_notice(struct redis_node **watch)
{
	struct error ignored;
	redisReply *notice = NULL;
	void *parsed = NULL;

	if (redisReaderGetReply((*watch)->reader, &parsed) == REDIS_OK &&
	    (parsed || !transport_readable((*watch)->link)))
		return parsed;
	if (redis_node_read(*watch, &notice, &ignored)) {
		redis_node_close(*watch);
		*watch = NULL;
	}
	return notice;
}

bool sentinel_switched(struct redis_node **watch, const struct redis_url *url)
{
	bool switched = false;
	redisReply *notice;

	for (int i = 0; *watch && !switched && i < MAX_NOTICES && (notice = next_notice(watch));
	     i++) {
		struct bytes text = redis_item_of(notice, 2);

		if (bytes_equal(redis_item_of(notice, 1), BYTES("+promoted-slave")))
			text = bytes_after(text, bytes_search(text, BYTES(" @ ")) + 3);
		switched = bytes_equal(bytes_split(&text, ' '), url->sentinel);
		freeReplyObject(notice);
	}
	return switched;
}
