#include "cmd/doctor/doctor_redis.h"

#include <grp.h>
#include <pwd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/timestamp.h"
#include "daemon/privilege.h"
#include "redis/client.h"
#include "redis/url.h"

#define TIMEOUT (4 * SECOND)

/* Whether the user may open the socket. Also true if that cannot be found out. */
static bool user_reaches(unsigned uid, const char *path)
{
	int status = 0;
	pid_t child = fork();

	if (!child) {
		const struct passwd *account = getpwuid(uid);
		gid_t gid = account ? account->pw_gid : uid;
		bool became = !(account ? initgroups(account->pw_name, gid) : setgroups(0, NULL)) &&
		              !setresgid(gid, gid, gid) && !setresuid(uid, uid, uid);

		_exit(became && access(path, W_OK) && errno == EACCES);
	}
	if (child > 0)
		waitpid(child, &status, 0);
	return status == 0;
}

/* The daemon connects only after it has dropped root. */
static bool check_socket(struct doctor *d, const struct redis_url *url)
{
	const char *path = url->servers[0].socket_path;
	struct error ignored; /* the check of privileges reports it */
	unsigned uid;

	if (!path || privilege_user(d->config, &uid, &ignored) || uid == geteuid() ||
	    user_reaches(uid, path))
		return true;
	doctor_say(d, VERDICT_FAIL, "%s: user %u, whom the daemon becomes, may not open the socket",
	           url->name, uid);
	doctor_fix("add that user to the socket's group, with 'unixsocketperm 770' in Redis");
	return false;
}

static int ask(struct redis_client *client, const struct bytes *words, size_t count,
               struct redis_value *reply, struct error *error)
{
	redis_command(client, words, count);
	return redis_reply_value(client, reply, error);
}

/* Also shows a missing login, and a server that hangs or is no Redis. */
static int check_type(struct redis_client *client, const struct redis_url *url, struct error *error)
{
	const char *wanted = redis_structure_name(url->structure);
	const struct bytes words[] = { BYTES("TYPE"), url->streams[0] };
	struct redis_value type = { 0 };
	int err = ask(client, words, COUNT_OF(words), &type, error);

	if (err) /* an ACL need not allow more than writing */
		return redis_refused_with(client, "NOPERM") ? 0 : err;
	if (url->structure == REDIS_CHANNEL || bytes_equal(type.text, BYTES("none")) ||
	    bytes_equal(type.text, bytes_of(wanted)))
		return 0;
	return error_set(error, -EPERM, "the key holds a %.*s, not a %s", BYTES_ARG(type.text),
	                 wanted);
}

/* No entry can have the id 0-0. Redis says so only after it has found the write itself allowed. */
static int check_write(struct redis_client *client, const struct redis_url *url,
                       enum redis_role role, struct error *error)
{
	const struct bytes words[] = { BYTES("XADD"), url->streams[0], BYTES("NOMKSTREAM"),
		                       BYTES("0-0"),  BYTES("no"),     BYTES("entry") };
	bool needs_xadd = role == REDIS_WRITER && url->structure == REDIS_STREAM;
	struct redis_value ignored;
	int err = ask(client, words, COUNT_OF(words), &ignored, error);

	return redis_refused_with(client, "ERR") ||
	                       (redis_refused_with(client, "NOPERM") && !needs_xadd)
	               ? 0
	               : err;
}

static int try_server(const struct redis_url *url, enum redis_role role, struct error *error)
{
	struct redis_client *client = NULL;
	int err = redis_connect(&client, url, (struct transport_limits){ TIMEOUT, -1 }, error);

	if (!err)
		err = check_type(client, url, error);
	if (!err && url->structure != REDIS_CHANNEL)
		err = check_write(client, url, role, error);
	redis_close(client);
	return err;
}

void doctor_check_redis(struct doctor *d, const char *text, enum redis_role role)
{
	struct arena arena = { 0 };
	struct redis_url url = { 0 };
	struct error error;

	if (redis_url_parse(&url, &arena, text, &error)) {
		doctor_say(d, VERDICT_FAIL, "%s", error.text);
	} else if (check_socket(d, &url)) {
		int err = try_server(&url, role, &error);

		/* As the daemon does, it goes on past each host that connects but cannot serve. */
		for (size_t i = 1; err == -EAGAIN && *url.first_server && i < url.server_count; i++)
			err = try_server(&url, role, &error);
		if (err)
			doctor_server_failed(d, url.name, err, &error);
		else
			doctor_say(d, VERDICT_OK, "%s answers", url.name);
	}
	redis_url_close(&url);
	arena_free(&arena);
}
