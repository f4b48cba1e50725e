#include "enrich/launcher.h"

/* On either system's path. */
static struct bytes file_name(struct bytes path)
{
	struct bytes name = bytes_basename(path);
	size_t backslash = bytes_find_last(name, '\\');

	if (backslash < name.len)
		name = bytes_after(name, backslash + 1);
	if (bytes_ends_nocase(name, BYTES(".exe")))
		name.len -= strlen(".exe");
	return name;
}

static bool is_python(struct bytes path)
{
	struct bytes name = file_name(path);

	return bytes_starts_nocase(name, BYTES("python")) || bytes_starts(name, BYTES("pypy")) ||
	       bytes_starts(name, BYTES("platform-python"));
}

static struct bytes next_word(struct bytes *rest)
{
	*rest = bytes_trim(*rest);
	if (!bytes_starts(*rest, BYTES("\"")))
		return bytes_split(rest, ' ');
	*rest = bytes_after(*rest, 1);
	return bytes_split(rest, '"');
}

static struct launch look_up(const struct knowledge *k, struct bytes name, bool is_module)
{
	EACH_ROW(framework, k->frameworks) {
		const struct globs *globs = is_module ? &framework->modules : &framework->launchers;

		for (size_t i = 0; i < globs->count; i++) {
			struct bytes pattern = globs->items[i];
			bool submodule = is_module && bytes_starts(name, pattern) &&
			                 bytes_starts(bytes_after(name, pattern.len), BYTES("."));

			if (submodule || bytes_glob(pattern, name))
				return (struct launch){ framework, is_module, pattern };
		}
	}
	return (struct launch){ 0 };
}

/* Python's own options end at -m, -c or the script. -W and -X take a value, as -m does. */
static struct launch read_arguments(const struct knowledge *k, struct bytes rest)
{
	for (struct bytes word; (word = next_word(&rest)).len;) {
		if (word.p[0] != '-')
			return look_up(k, file_name(word), false);
		for (size_t i = 1; i < word.len && word.p[1] != '-'; i++) {
			uint8_t option = word.p[i];

			if (option == 'c')
				return (struct launch){ 0 };
			if (option != 'm' && option != 'W' && option != 'X')
				continue;
			struct bytes value =
				i + 1 < word.len ? bytes_after(word, i + 1) : next_word(&rest);
			if (option == 'm')
				return look_up(k, value, true);
			break;
		}
	}
	return (struct launch){ 0 };
}

/* Launchers have common names, such as adk, so one counts only where Python runs it. */
struct launch launcher_find(const struct knowledge *k, struct bytes executable,
                            struct bytes command_line)
{
	struct bytes first = next_word(&command_line);

	if (is_python(first))
		return read_arguments(k, command_line);
	if (is_python(executable) || bytes_ends_nocase(first, BYTES(".exe")))
		return look_up(k, file_name(first), false);
	return (struct launch){ 0 };
}

static bool is_node(struct bytes path)
{
	struct bytes name = file_name(path);

	return bytes_equal(name, BYTES("node")) || bytes_equal(name, BYTES("nodejs")) ||
	       bytes_equal(name, BYTES("bun"));
}

static bool is_one_of(struct bytes word, const char *list)
{
	for (struct bytes rest = bytes_of(list); rest.len;)
		if (bytes_equal(word, bytes_split(&rest, ' ')))
			return true;
	return false;
}

/* Node's own options end at the script. Empty if it runs none. */
static struct bytes node_script(struct bytes rest)
{
	for (struct bytes word; (word = next_word(&rest)).len;) {
		if (word.p[0] != '-')
			return word;
		if (is_one_of(word, "-e --eval -p --print -c --check"))
			break;
		if (is_one_of(word, "-r --require --import --loader --experimental-loader -C "
		                    "--conditions --env-file --title --disable-warning"))
			next_word(&rest);
	}
	return (struct bytes){ 0 };
}

static struct launch look_up_program(const struct knowledge *k, struct bytes path, bool is_script)
{
	struct bytes name = file_name(path);

	EACH_ROW(framework, k->frameworks) {
		const struct globs *globs = is_script ? &framework->scripts : &framework->programs;

		for (size_t i = 0; path.len && i < globs->count; i++)
			if (bytes_glob(globs->items[i], name) || bytes_glob(globs->items[i], path))
				return (struct launch){ framework, false, globs->items[i] };
	}
	return (struct launch){ 0 };
}

/* A Node program that sets its title has that for its whole command line. */
struct launch launcher_find_program(const struct knowledge *k, struct bytes executable,
                                    struct bytes command_line)
{
	struct bytes first = next_word(&command_line);

	if (is_node(first))
		return look_up_program(k, node_script(command_line), true);
	if (is_node(executable))
		return look_up_program(k, first, true);
	/* Some captures give the command in place of the executable, or none. */
	return look_up_program(k, executable.len ? executable : first, false);
}
