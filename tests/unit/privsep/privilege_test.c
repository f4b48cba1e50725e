/* The privileged process, asked through its socket about files that the test has made. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "daemon/privilege_agents.h"
#include "daemon/privilege_handlers.h"
#include "detect/rulefile.h"
#include "kernel/agent_maps.h"
#include "privsep/file_handlers.h"
#include "privsep/privsep_files.h"
#include "privsep/syscall_filter.h"
#include "source/process/agent_requests.h"
#include "source/process/inspect.h"
#include "source/process/memory_scan.h"
#include "source/process/procfs.h"
#include "source/tls/tls_requests.h"
#include "support/scratch.h"

#define STRANGER 4242

struct fixture {
	char folder[64];
	int home, socket;
	pid_t server;
};

static void make(const char *path)
{
	int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);

	assert_int_equal(file_write_all(fd, bytes_of(path)), 0);
	close(fd);
}

static int start(void **state, bool inspects)
{
	static const char *const folders[] = { "rules", "rules/a", "logs", "logs/web", "out" };
	struct fixture *f = calloc(1, sizeof(*f));
	int ends[2];

	assert_non_null(f);
	snprintf(f->folder, sizeof(f->folder), "/tmp/strayflow-test-XXXXXX");
	f->home = open(".", O_PATH | O_CLOEXEC);
	assert_non_null(mkdtemp(f->folder));
	assert_int_equal(chdir(f->folder), 0);
	for (size_t i = 0; i < COUNT_OF(folders); i++)
		assert_int_equal(mkdir(folders[i], 0700), 0);
	make("secret.yml");
	assert_int_equal(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends), 0);
	f->server = fork();
	if (!f->server) {
		struct monitor m = { .rows = privilege_handlers,
			             .features = inspects ? PRIVILEGE_PROCESSES | PRIVILEGE_TLS : 0,
			             .grants.is_settings_file = rulefile_wanted };

		close(ends[0]);
		grants_add(&m.grants, GRANT_SETTINGS, "rules");
		grants_add(&m.grants, GRANT_LOG, "logs/*/access.log");
		grants_add(&m.grants, GRANT_OUTPUT, "out/alerts");
		if (monitor_confine(&m))
			_exit(1);
		monitor_serve(&m, ends[1]);
		_exit(0);
	}
	close(ends[1]);
	privsep_connect(f->socket = ends[0], geteuid());
	*state = f;
	return 0;
}

static int for_files(void **state)
{
	return start(state, false);
}

static int for_processes(void **state)
{
	return start(state, true);
}

/* Whatever it was sent, it ends in order when its socket does. */
static int stop(void **state)
{
	struct fixture *f = *state;
	int status = -1;

	assert_false(privsep_lost());
	privsep_disconnect();
	waitpid(f->server, &status, 0);
	assert_int_equal(fchdir(f->home), 0);
	close(f->home);
	scratch_remove(f->folder);
	free(f);
	return status;
}

static int status_of(struct privsep_request request)
{
	struct privsep_reply reply = { 0 };
	int err = privsep_ask(request, &reply);

	privsep_reply_free(&reply);
	return err;
}

static int ask(const struct privsep_handler *handler, const char *path, uint64_t number)
{
	return status_of((struct privsep_request){
		.handler = handler, .numbers = { number }, .text = bytes_of(path) });
}

static int ask_rename(const char *from, const char *to)
{
	return status_of((struct privsep_request){
		.handler = &file_rename_handler, .text = bytes_of(from), .more = bytes_of(to) });
}

static void only_granted_files_are_read(void **state)
{
	static const char *const granted[] = {
		"rules/a/b.yml",
		"./rules//c.yaml",
		"logs/web/access.log",
		"logs/web/access.log.1",
		"logs/web/access-2026.log",
		"logs/web/access.log-0310.gz",
		"out/alerts",
	};
	static const char *const others[] = {
		"secret.yml",        "rules/../secret.yml", "rules/a/key.pem",
		"rules/.hidden.yml", "rules.yml",           "logs/web/error.log",
		"logs/access.log",   "logs/../access.log",  "logs/web/access.db",
		"out/alerts.1",      "out/alerts2",         "out/other",
	};
	struct privsep_reply reply = { 0 };
	struct buffer text = { 0 };

	(void)state;
	for (size_t i = 0; i < COUNT_OF(granted); i++) {
		struct privsep_request r = { .handler = &file_open_handler,
			                     .text = bytes_of(granted[i]) };

		make(granted[i]);
		assert_int_equal(privsep_ask(r, &reply), 0);
		assert_int_equal(file_read_fd(reply.fds[0], 100, &text), 0);
		assert_string_equal(buffer_text(&text), granted[i]);
	}
	for (size_t i = 0; i < COUNT_OF(others); i++) {
		make(others[i]);
		assert_int_equal(ask(&file_open_handler, others[i], O_RDONLY), -ENXIO);
	}
	assert_int_equal(ask(&file_list_handler, "logs", 0), 0);
	assert_int_equal(ask(&file_list_handler, ".", 0), -ENXIO);
	assert_int_equal(ask(&file_list_handler, "out", 0), -ENXIO);
	assert_int_equal(ask(&file_stat_handler, "secret.yml", 1), -ENXIO);
	assert_int_equal(ask(&file_open_handler, "rules", O_RDONLY), -ENXIO);
	assert_int_equal(ask(&file_open_handler, "rules/a/b.yml", O_PATH), -EINVAL);
	privsep_reply_free(&reply);
	buffer_free(&text);
}

static void only_outputs_are_changed(void **state)
{
	static const int writes[] = { O_WRONLY, O_RDWR, O_TRUNC, O_CREAT, O_APPEND };
	struct stat info;

	(void)state;
	make("rules/a.yml");
	make("logs/web/access.log");
	for (size_t i = 0; i < COUNT_OF(writes); i++) {
		assert_int_equal(ask(&file_open_handler, "rules/a.yml", writes[i]), -ENXIO);
		assert_int_equal(ask(&file_open_handler, "logs/web/access.log", writes[i]), -ENXIO);
	}
	assert_int_equal(ask(&file_unlink_handler, "logs/web/access.log", 0), -ENXIO);
	assert_int_equal(ask(&file_open_handler, "out/alerts.sh", O_WRONLY | O_CREAT), -ENXIO);
	assert_int_equal(ask(&file_open_handler, "out/alerts", O_WRONLY | O_CREAT), 0);
	assert_int_equal(ask(&file_open_handler, "out/alerts", O_WRONLY | O_CREAT | O_EXCL),
	                 -EEXIST);
	assert_int_equal(ask_rename("out/alerts", "rules/a.yml"), -ENXIO);
	assert_int_equal(ask_rename("secret.yml", "out/alerts"), -ENXIO);
	assert_int_equal(ask_rename("out/alerts", "out/alerts.1"), 0);
	assert_int_equal(stat("out/alerts.1", &info), 0);
	assert_int_equal(info.st_mode, S_IFREG | 0600);
	assert_int_equal(ask(&file_unlink_handler, "out/alerts.1", 0), 0);
	assert_int_equal(access("out/alerts.1", F_OK), -1);
}

static void plant(const char *target, const char *path, uid_t owner)
{
	unlink(path);
	assert_int_equal(symlink(target, path), 0);
	assert_int_equal(lchown(path, owner, owner), 0);
}

static void links_and_pipes_lead_nowhere(void **state)
{
	(void)state;
	if (geteuid())
		skip();
	plant("../secret.yml", "rules/a.yml", 0);
	assert_int_equal(ask(&file_open_handler, "rules/a.yml", O_RDONLY), 0);
	assert_int_equal(ask(&file_open_handler, "rules/a.yml", O_NOFOLLOW), -ELOOP);
	plant("../secret.yml", "rules/b.yml", STRANGER);
	assert_int_equal(ask(&file_open_handler, "rules/b.yml", O_RDONLY), -ELOOP);
	plant("b.yml", "rules/c.yml", 0);
	assert_int_equal(ask(&file_open_handler, "rules/c.yml", O_RDONLY), -ELOOP);
	plant("..", "rules/up", STRANGER);
	assert_int_equal(ask(&file_open_handler, "rules/up/secret.yml", O_RDONLY), -ELOOP);
	assert_int_equal(ask(&file_list_handler, "rules/up", 0), -ELOOP);
	plant("loop.yml", "rules/loop.yml", 0);
	assert_int_equal(ask(&file_open_handler, "rules/loop.yml", O_RDONLY), -ELOOP);
	plant("/proc/self/environ", "rules/d.yml", 0);
	assert_int_equal(ask(&file_open_handler, "rules/d.yml", O_RDONLY), -ENXIO);
	assert_int_equal(mkfifo("rules/pipe.yml", 0600), 0);
	assert_int_equal(ask(&file_open_handler, "rules/pipe.yml", O_RDONLY), -ENXIO);

	plant("../new", "out/alerts", STRANGER);
	assert_int_equal(privsep_open("out/alerts", O_WRONLY | O_CREAT), -1);
	assert_int_equal(access("new", F_OK), -1);
	assert_int_equal(chmod("logs/web", 0777), 0);
	assert_int_equal(link("secret.yml", "logs/web/access.log"), 0);
	assert_int_equal(ask(&file_open_handler, "logs/web/access.log", O_RDONLY), -EMLINK);
	assert_int_equal(unlink("logs/web/access.log"), 0);
	plant("../../secret.yml", "roots-link", 0);
	assert_int_equal(link("roots-link", "logs/web/access.log"), 0);
	assert_int_equal(ask(&file_open_handler, "logs/web/access.log", O_RDONLY), -EMLINK);
	assert_int_equal(unlink("logs/web/access.log"), 0);

	assert_int_equal(chown("secret.yml", STRANGER, STRANGER), 0);
	assert_int_equal(ask(&file_open_handler, "rules/b.yml", O_RDONLY),
	                 0); /* now it is their own */
}

static void capabilities_open_no_file_in_a_pipe_s_place(void **state)
{
	const int flags = O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC;
	char path[32];
	struct stat info;

	(void)state;
	if (geteuid())
		skip();
	plant("secret.yml", "pipe", STRANGER);
	assert_int_equal(privsep_open("pipe", flags), -1);
	assert_int_equal(stat("secret.yml", &info), 0);
	assert_int_equal(info.st_size, strlen("secret.yml"));
	plant("new", "pipe", STRANGER);
	assert_int_equal(privsep_open("pipe", flags), -1);
	assert_int_equal(access("new", F_OK), -1);

	assert_int_equal(close(privsep_open("/dev/null", flags)), 0);
	int inherited = open("given", flags & ~O_CLOEXEC, 0600);
	snprintf(path, sizeof(path), "/dev/fd/%d", inherited);
	assert_int_equal(close(privsep_open(path, flags)), 0);
	close(inherited);
}

static int status_of_message(const struct fixture *f, struct bytes message)
{
	int32_t reply[2];

	assert_int_equal(send(f->socket, message.p, message.len, 0), message.len);
	assert_int_equal(recv(f->socket, reply, sizeof(reply), 0), sizeof(reply));
	return reply[1];
}

static void malformed_requests_are_refused(void **state)
{
	struct privsep_request r = { .handler = &file_stat_handler, .text = BYTES("rules") };
	struct buffer message = { 0 };
	static const uint8_t zeroes[PRIVSEP_MAX_DATA];

	privsep_encode(&r, &message);
	for (size_t cut = 1; cut < message.len; cut++)
		assert_int_equal(status_of_message(*state, bytes_make(message.p, cut)), -EBADMSG);
	assert_int_equal(status_of_message(*state, buffer_bytes(&message)), 0);
	buffer_add_byte(&message, 0);
	assert_int_equal(status_of_message(*state, buffer_bytes(&message)), -EBADMSG);
	buffer_free(&message);

	assert_int_equal(ask(&(struct privsep_handler){ .name = "file_ope" }, "rules", 0),
	                 -EBADMSG);
	assert_int_equal(ask(&file_stat_handler, "", 0), -EINVAL);
	r.more = bytes_make(zeroes, sizeof(zeroes));
	assert_int_equal(status_of(r), -EBADMSG);
	r = (struct privsep_request){ .handler = &file_open_handler,
		                      .text = BYTES("rules/key\0.yml") };
	assert_int_equal(status_of(r), -EINVAL);
	for (const struct monitor_row *row = privilege_handlers; row->handler; row++)
		assert_int_equal(ask(row->handler, "", (uint64_t)getpid()) == -EPERM,
		                 !bytes_starts(bytes_of(row->handler->name), BYTES("file_")));
}

static void each_handler_has_a_name_of_its_own(void **state)
{
	(void)state;
	for (const struct monitor_row *a = privilege_handlers; a->handler; a++)
		for (const struct monitor_row *b = a + 1; b->handler; b++)
			assert_memory_not_equal(a->handler->name, b->handler->name,
			                        PRIVSEP_NAME_SIZE);
}

static void a_process_shows_only_links_and_sockets(void **state)
{
	struct fixture *f = *state;
	struct privsep_reply reply = { 0 };
	uint32_t pid = (uint32_t)getpid();
	struct stat info;

	if (geteuid()) /* Yama may keep a child from looking at its parent */
		skip();
	assert_int_equal(inspect_link(pid, INSPECT_DIRECTORY, &reply), 0);
	assert_string_equal(buffer_text(&reply.data), f->folder);
	assert_int_equal(inspect_link(pid, INSPECT_DIRECTORY + 1, &reply), -EINVAL);
	assert_int_equal(ask(&inspect_link_handler, "", 1ULL << 32 | pid), -EINVAL);
	assert_int_equal(ask(&memory_scan_handler, "", pid), -EINVAL);

	assert_int_equal(fstat(f->socket, &info), 0);
	const struct inspect_socket own = { (uint32_t)f->socket, (uint32_t)info.st_ino };
	assert_int_equal(inspect_sockets(pid, INSPECT_ALL_FDS, own.inode, &reply), 0);
	assert_true(reply.data.len >= sizeof(own));
	assert_memory_equal(reply.data.p + reply.data.len - sizeof(own), &own, sizeof(own));
	assert_int_equal(inspect_sockets(pid, (uint32_t)f->home, 0, &reply), 0);
	assert_int_equal(reply.data.len, 0);
	privsep_reply_free(&reply);
}

static void hidden_processes_are_listed_without_their_addresses(void **state)
{
	const uint32_t pid = (uint32_t)getpid();
	struct privsep_request r = { .handler = &inspect_facts_handler,
		                     .numbers = { pid, INSPECT_STAT } };
	struct privsep_reply reply = { 0 };
	size_t fields = 0;

	(void)state;
	assert_int_equal(privsep_ask(r, &reply), 0);
	for (struct bytes rest = buffer_bytes(&reply.data); rest.len; bytes_split(&rest, ' '))
		fields++;
	assert_int_equal(fields, 23); /* the addresses begin at 26 */
	r.numbers[1] = INSPECT_CGROUP + 1;
	assert_int_equal(status_of(r), -EINVAL);
	assert_int_equal(inspect_list(pid - 1, &reply), 0);
	assert_true(reply.data.len >= sizeof(pid));
	assert_memory_equal(reply.data.p, &pid, sizeof(pid));
	privsep_reply_free(&reply);
}

static void a_process_without_a_mark_is_not_probed(void **state)
{
	const struct process_key self = { .pid = (uint64_t)getpid() };
	struct tls_probed probed = { 0 };
	struct privsep_reply reply = { 0 };

	(void)state;
	assert_int_equal(tls_request_probes((uint32_t)self.pid, &self, &probed, &reply), -EPERM);
	assert_int_equal(reply.fd_count, 0);
	assert_int_equal(tls_request_push((uint32_t)self.pid, &self, 0), -EPERM);
	privsep_reply_free(&reply);
}

struct waiter {
	pid_t pid;
	int input;
	struct process_key key;
};

/* A shell that has `word` in its command line, and ends when its input does. */
static struct waiter start_waiter(const char *word)
{
	struct procfs_reader reader = { 0 };
	struct procfs_stat stat = { 0 };
	int input[2], output[2];
	char ready;

	assert_int_equal(pipe2(input, O_CLOEXEC) | pipe2(output, O_CLOEXEC), 0);
	pid_t pid = fork();
	if (!pid) {
		dup2(input[0], STDIN_FILENO);
		dup2(output[1], STDOUT_FILENO);
		_exit(execl("/bin/sh", "sh", "-c", "echo; read line", word, NULL));
	}
	close(input[0]);
	close(output[1]);
	assert_int_equal(read(output[0], &ready, 1), 1);
	close(output[0]);
	assert_true(procfs_read_stat(&reader, (uint32_t)pid, &stat));
	procfs_reader_free(&reader);
	return (struct waiter){ pid, input[1], { stat.start, (uint64_t)pid } };
}

static void declare(const char *folder, const char *word)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/agents.yml", folder);
	FILE *file = fopen(path, "we");
	assert_non_null(file);
	fprintf(file, "strayflow_knowledge: 1\nagents: [{name: own, command_line: '*line %s'}]\n",
	        word);
	fclose(file);
}

static int mark(const struct waiter *process, const struct waiter *agent)
{
	return agent_request_mark((uint32_t)process->pid, &process->key, &agent->key);
}

static void only_what_the_privileged_tables_name_is_marked(void **state)
{
	char folder[] = "/tmp/strayflow-test-XXXXXX";
	char shipped[PATH_MAX];
	const char *added[] = { folder };
	const struct config config = { .detection.rules.added = { .items = added, .count = 1 } };
	struct error error;

	if (agent_maps_create()) {
		print_message("needs the right to make eBPF maps\n");
		skip();
	}
	assert_non_null(mkdtemp(folder));
	declare(folder, "first");
	assert_non_null(realpath("rules", shipped));
	assert_int_equal(privilege_agents_open(&config, shipped, &error), 0);
	for_processes(state);
	privilege_agents_close();
	const struct waiter first = start_waiter("first"), second = start_waiter("second");

	assert_int_equal(mark(&second, &second), -EPERM);
	assert_int_equal(mark(&first, &first), 0);
	assert_int_equal(mark(&second, &first), -EPERM); /* a marked sibling is no ancestor */
	declare(folder, "second");
	assert_int_equal(mark(&second, &second), -EPERM);
	assert_true(agent_maps_is_marked(&first.key));
	assert_false(agent_maps_is_marked(&second.key));
	assert_int_equal(privilege_agents_reload(&error), 0);
	assert_int_equal(mark(&second, &second), 0);
	assert_true(agent_maps_is_marked(&second.key));

	close(first.input);
	close(second.input);
	waitpid(first.pid, NULL, 0);
	waitpid(second.pid, NULL, 0);
	assert_int_equal(stop(state), 0);
	agent_maps_close();
	scratch_remove(folder);
}

static bool is_refused(long result)
{
	return result == -1 && errno == ENOSYS;
}

/* Each call is harmless if it gets through. */
static void *try_calls(void *filtered)
{
	pthread_barrier_wait(filtered);
	_exit(!(is_refused(syscall(SYS_execve, "", NULL, NULL)) &&
	        is_refused(socket(AF_PACKET, -1, 0)) && is_refused(kill(getpid(), 0)) &&
	        is_refused(syscall(SYS_unshare, 0)) && is_refused(syscall(SYS_bpf, 0, NULL, 0)) &&
	        is_refused(fcntl(-1, F_SETOWN, 0)) && is_refused(fcntl(-1, F_SETLEASE, F_UNLCK)) &&
	        is_refused(socket(AF_INET, SOCK_STREAM, IPPROTO_UDP)) &&
	        is_refused(socket(AF_INET6, SOCK_RDM, 0)) &&
	        is_refused(socketpair(AF_INET, SOCK_STREAM, 0, (int[2]){ 0 })) &&
	        socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, IPPROTO_TCP) >= 0 &&
	        is_refused(syscall(SYS_setuid, getuid())) && socket(AF_UNIX, SOCK_DGRAM, 0) >= 0));
}

static void the_filter_holds_for_an_older_thread(void **state)
{
	int status = -1;
	pid_t child = fork();

	(void)state;
	if (!child) {
		pthread_barrier_t filtered;
		pthread_t thread;

		pthread_barrier_init(&filtered, NULL, 2);
		if (pthread_create(&thread, NULL, try_calls, &filtered) ||
		    syscall_filter_enter(SANDBOX_SENSOR, ""))
			_exit(2);
		pthread_barrier_wait(&filtered);
		pthread_join(thread, NULL);
	}
	waitpid(child, &status, 0);
	assert_int_equal(status, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(only_granted_files_are_read, for_files, stop),
		cmocka_unit_test_setup_teardown(only_outputs_are_changed, for_files, stop),
		cmocka_unit_test_setup_teardown(links_and_pipes_lead_nowhere, for_files, stop),
		cmocka_unit_test_setup_teardown(malformed_requests_are_refused, for_files, stop),
		cmocka_unit_test_setup_teardown(a_process_shows_only_links_and_sockets,
		                                for_processes, stop),
		cmocka_unit_test_setup_teardown(a_process_without_a_mark_is_not_probed,
		                                for_processes, stop),
		cmocka_unit_test_setup_teardown(capabilities_open_no_file_in_a_pipe_s_place,
		                                for_files, stop),
		cmocka_unit_test_setup_teardown(hidden_processes_are_listed_without_their_addresses,
		                                for_processes, stop),
		cmocka_unit_test(only_what_the_privileged_tables_name_is_marked),
		cmocka_unit_test(each_handler_has_a_name_of_its_own),
		cmocka_unit_test(the_filter_holds_for_an_older_thread),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
