#include "source/process/container_state.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/file.h"
#include "base/json.h"

#define MAX_FILE ((size_t)8 << 20)
#define MAX_NAMESPACES 64 /* of containerd */

/* Who runs a container chooses its names, so one that could not be a name is dropped. */
static void set_name(struct container_state *state, enum container_name which, struct bytes text)
{
	char *name = state->names[which];

	for (size_t i = 0; i < text.len; i++)
		if (text.p[i] <= ' ' || text.p[i] >= 0x7f)
			return;
	if (!name[0] && text.len && text.len < CONTAINER_NAME_SIZE)
		memcpy(name, text.p, text.len);
}

static struct bytes string_at(const struct json_node *object, const char *key)
{
	const struct json_node *node = json_member(object, bytes_of(key));

	return node && node->type == JSON_STRING ? node->text : (struct bytes){ 0 };
}

/* Labels are left alone, because an image brings its own. */
static void parse_docker(const struct json_node *root, struct container_state *state)
{
	struct bytes name = string_at(root, "Name");

	set_name(state, CONTAINER_NAME, bytes_after(name, bytes_starts(name, BYTES("/"))));
	set_name(state, CONTAINER_IMAGE, string_at(json_member(root, BYTES("Config")), "Image"));
}

static void parse_bundle(const struct json_node *annotations, struct container_state *state)
{
	set_name(state, CONTAINER_NAME, string_at(annotations, "io.kubernetes.cri.container-name"));
	set_name(state, CONTAINER_NAME, string_at(annotations, "nerdctl/name"));
	set_name(state, CONTAINER_IMAGE, string_at(annotations, "io.kubernetes.cri.image-name"));
	set_name(state, CONTAINER_POD, string_at(annotations, "io.kubernetes.cri.sandbox-name"));
	set_name(state, CONTAINER_NAMESPACE,
	         string_at(annotations, "io.kubernetes.cri.sandbox-namespace"));
}

static void parse_crio(const struct json_node *annotations, struct container_state *state)
{
	set_name(state, CONTAINER_NAME, string_at(annotations, "io.kubernetes.container.name"));
	set_name(state, CONTAINER_IMAGE, string_at(annotations, "io.kubernetes.cri-o.ImageName"));
	set_name(state, CONTAINER_POD, string_at(annotations, "io.kubernetes.pod.name"));
	set_name(state, CONTAINER_NAMESPACE, string_at(annotations, "io.kubernetes.pod.namespace"));
}

/* A row's metadata is JSON in a string. `names` follows a rename, and the metadata does not. */
static void parse_storage(const struct json_node *rows, struct bytes id,
                          struct container_state *state)
{
	struct json_parser parser = { 0 };
	const struct json_node *metadata;

	JSON_EACH(row, rows) {
		if (!bytes_equal(string_at(row, "id"), id))
			continue;
		const struct json_node *names = json_member(row, BYTES("names"));
		JSON_EACH(name, names)
			if (name->type == JSON_STRING)
				set_name(state, CONTAINER_NAME, name->text);
		if (!json_parse(&parser, string_at(row, "metadata"), &metadata))
			set_name(state, CONTAINER_IMAGE, string_at(metadata, "image-name"));
		break;
	}
	json_parser_free(&parser);
}

/* POD_NAMESPACE_CONTAINER-ID.log. Kubernetes allows no underscore in any of them. */
static void parse_log_name(struct bytes name, struct bytes id, struct container_state *state)
{
	size_t dash = bytes_find_last(name, '-');
	struct bytes end = bytes_after(name, dash + 1), rest = bytes_first(name, dash);

	if (!bytes_starts(end, id) || !bytes_equal(bytes_after(end, id.len), BYTES(".log")))
		return;
	struct bytes pod = bytes_split(&rest, '_'), namespace = bytes_split(&rest, '_');
	if (!rest.len)
		return;
	set_name(state, CONTAINER_POD, pod);
	set_name(state, CONTAINER_NAMESPACE, namespace);
	set_name(state, CONTAINER_NAME, rest);
}

void container_state_parse(enum container_file kind, struct bytes text, struct bytes id,
                           struct container_state *state)
{
	struct json_parser parser = { 0 };
	const struct json_node *root;

	if (kind == CONTAINER_FILE_LOG_NAME) {
		parse_log_name(text, id, state);
	} else if (!json_parse(&parser, text, &root)) {
		const struct json_node *annotations = json_member(root, BYTES("annotations"));

		if (kind == CONTAINER_FILE_DOCKER)
			parse_docker(root, state);
		else if (kind == CONTAINER_FILE_STORAGE)
			parse_storage(root, id, state);
		else if (kind == CONTAINER_FILE_BUNDLE)
			parse_bundle(annotations, state);
		/* Podman shares CRI-O's folders, and may copy an image's annotations. */
		else if (bytes_equal(string_at(annotations, "io.container.manager"),
		                     BYTES("cri-o")))
			parse_crio(annotations, state);
	}
	json_parser_free(&parser);
}

struct search {
	int root;
	struct bytes id;
	struct container_state *state;
	struct buffer text;
};

/* Opens only a file or folder that root alone may write. A pipe or a device is never opened. */
static int open_trusted(int root, const char *path, mode_t type)
{
	const struct open_how how = { .flags = O_PATH | O_CLOEXEC,
		                      .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS };
	int found = (int)syscall(SYS_openat2, root, path, &how, sizeof(how)), fd = -1;
	struct stat info;
	char name[32];

	if (found < 0)
		return -1;
	snprintf(name, sizeof(name), "/proc/self/fd/%d", found);
	if (!fstat(found, &info) && (info.st_mode & S_IFMT) == type && !info.st_uid &&
	    !(info.st_mode & S_IWOTH) && (!info.st_gid || !(info.st_mode & S_IWGRP)))
		fd = open(name, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	close(found);
	return fd;
}

static bool read_trusted(struct search *s, const char *path)
{
	int fd = open_trusted(s->root, path, S_IFREG);

	if (fd < 0)
		return false;
	int err = file_read_fd(fd, MAX_FILE, &s->text);
	close(fd);
	return !err;
}

/* Each name is ended by a NUL. Empty if the folder cannot be trusted. */
static struct bytes list_trusted(struct search *s, const char *path, struct buffer *names)
{
	int fd = open_trusted(s->root, path, S_IFDIR);

	return fd < 0 || file_list_fd(fd, names) ? (struct bytes){ 0 } : buffer_bytes(names);
}

static void take_file(struct search *s, enum container_file kind, const char *path)
{
	if (read_trusted(s, path))
		container_state_parse(kind, buffer_bytes(&s->text), s->id, s->state);
}

/* Reads FOLDER/BELOW/ID/FILE. */
static void take_own_file(struct search *s, enum container_file kind, struct bytes folder,
                          struct bytes below, const char *file)
{
	char path[PATH_MAX];

	if (folder.len && folder.len + below.len < sizeof(path) / 2 &&
	    snprintf(path, sizeof(path), "%.*s/%.*s/%.*s/%s", BYTES_ARG(folder), BYTES_ARG(below),
	             BYTES_ARG(s->id), file) > 0)
		take_file(s, kind, path);
}

static void read_containerd(struct search *s, const char *folder)
{
	struct buffer names = { 0 };
	struct bytes rest = list_trusted(s, folder, &names);

	for (size_t i = 0; rest.len && i < MAX_NAMESPACES; i++)
		take_own_file(s, CONTAINER_FILE_BUNDLE, bytes_of(folder), bytes_split(&rest, 0),
		              "config.json");
	buffer_free(&names);
}

static void read_kubelet(struct search *s)
{
	struct buffer names = { 0 };

	for (struct bytes rest = list_trusted(s, "/var/log/containers", &names); rest.len;)
		parse_log_name(bytes_split(&rest, 0), s->id, s->state);
	buffer_free(&names);
}

static void read_docker_root(struct search *s, struct bytes folder)
{
	take_own_file(s, CONTAINER_FILE_DOCKER, folder, BYTES("containers"), "config.v2.json");
}

static void read_docker(struct search *s)
{
	struct json_parser parser = { 0 };
	const struct json_node *settings;

	if (read_trusted(s, "/etc/docker/daemon.json") &&
	    !json_parse(&parser, buffer_bytes(&s->text), &settings))
		read_docker_root(s, string_at(settings, "data-root"));
	json_parser_free(&parser);
	read_docker_root(s, BYTES("/var/lib/docker"));
	read_docker_root(s, BYTES("/var/snap/docker/common/var-lib-docker"));
}

/* Kubernetes' names come first, because an engine's own name for a pod's container is made up. */
void container_state_read(int root, struct bytes id, struct container_state *state)
{
	static const char *const lists[] = {
		"/var/lib/containers/storage/overlay-containers/containers.json",
		"/var/lib/containers/storage/overlay-containers/volatile-containers.json",
		"/run/containers/storage/overlay-containers/volatile-containers.json",
	};
	struct search s = { .root = root, .id = id, .state = state };

	read_containerd(&s, "/run/containerd/io.containerd.runtime.v2.task");
	read_containerd(&s, "/run/k3s/containerd/io.containerd.runtime.v2.task");
	take_own_file(&s, CONTAINER_FILE_CRIO, BYTES("/run/containers/storage"),
	              BYTES("overlay-containers"), "userdata/config.json");
	if (!state->names[CONTAINER_POD][0])
		read_kubelet(&s);
	read_docker(&s);
	for (size_t i = 0; i < COUNT_OF(lists) && !state->names[CONTAINER_IMAGE][0]; i++)
		take_file(&s, CONTAINER_FILE_STORAGE, lists[i]);
	buffer_free(&s.text);
}
