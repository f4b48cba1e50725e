#include "packages/lock_file.h"

#include "base/json.h"
#include "base/ytree.h"
#include "packages/version.h"

bool lock_file_wanted(struct bytes path)
{
	static const char *const names[] = {
		"*requirements*.txt", "*requirements*.lock",
		"constraints*.txt",   "uv.lock",
		"*.py.lock",          "poetry.lock",
		"pdm.lock",           "Pipfile.lock",
		"pylock.toml",        "pylock.*.toml",
		"environment*.yml",   "environment*.yaml",
		"*conda-lock.yml",    "conda-*.lock",
		"package-lock.json",  "npm-shrinkwrap.json",
	};
	struct bytes name = bytes_basename(path);
	struct bytes folder = bytes_first(path, bytes_find_last(path, '/'));

	for (size_t i = 0; i < COUNT_OF(names); i++)
		if (bytes_glob(bytes_of(names[i]), name))
			return true;
	return bytes_ends(name, BYTES(".txt")) &&
	       bytes_equal(bytes_basename(folder), BYTES("requirements"));
}

static void found(const struct lock_visitor *v, enum ecosystem ecosystem, struct bytes name,
                  struct bytes version)
{
	if (!version_is_valid(ecosystem, version))
		version.len = 0;
	if (package_name_is_valid(name))
		v->package(v->context, &(struct package){ ecosystem, name, version });
}

static struct bytes until_any(struct bytes text, const char *stops)
{
	for (; *stops; stops++)
		text.len = bytes_find(text, (uint8_t)*stops);
	return text;
}

static struct bytes after(struct bytes text, struct bytes needle)
{
	return bytes_after(text, bytes_search(text, needle) + needle.len);
}

static bool contains(struct bytes text, struct bytes needle)
{
	return bytes_search(text, needle) < text.len;
}

/* A wheel is NAME-VERSION-TAGS, conda's file NAME-VERSION-BUILD, and a source NAME-VERSION. */
static void read_location(struct bytes location, const struct lock_visitor *v)
{
	struct bytes file = bytes_basename(until_any(location, "#? \t;"));
	struct bytes egg = until_any(after(location, BYTES("egg=")), "&[ \t;");

	if (egg.len) {
		found(v, ECOSYSTEM_PYPI, egg, BYTES(""));
	} else if (bytes_ends(file, BYTES(".whl"))) {
		struct bytes name = bytes_split(&file, '-');

		found(v, ECOSYSTEM_PYPI, name, bytes_split(&file, '-'));
	} else if (bytes_ends(file, BYTES(".conda")) || contains(file, BYTES(".tar."))) {
		file.len = bytes_ends(file, BYTES(".tar.gz")) ? file.len - strlen(".tar.gz")
		                                              : bytes_find_last(file, '-');
		size_t hyphen = bytes_find_last(file, '-');
		found(v, ECOSYSTEM_PYPI, bytes_first(file, hyphen), bytes_after(file, hyphen + 1));
	} else {
		file = bytes_basename(bytes_first(location, bytes_search(location, BYTES(".git"))));
		found(v, ECOSYSTEM_PYPI, until_any(file, "@[#"), BYTES(""));
	}
}

/* What follows a name: pip's "==1.2,!=1.1", or conda's "=1.2=build". Conda's "=1.2" is 1.2.*. */
static struct bytes pinned_by(struct bytes specifiers)
{
	for (specifiers = until_any(specifiers, ";"); specifiers.len;) {
		struct bytes one = bytes_trim(bytes_split(&specifiers, ','));
		size_t signs = 0;

		while (signs < one.len && one.p[signs] == '=')
			signs++;
		struct bytes rest = bytes_trim(bytes_after(one, signs));
		struct bytes version = until_any(rest, "= \t\\)");
		bool has_three_parts = bytes_find(version, '.') != bytes_find_last(version, '.');

		if (signs > 1 || (signs && (has_three_parts || contains(rest, BYTES("=")))))
			return version;
	}
	return BYTES("");
}

/* One requirement of PEP 508 or of conda. False if it is none. */
static bool read_requirement(struct bytes text, const struct lock_visitor *v)
{
	struct bytes name = until_any(text, " \t[(<>=!~;@\\");
	struct bytes rest = bytes_trim(bytes_after(text, name.len));

	if (contains(name, BYTES("::")))
		name = after(name, BYTES("::"));
	if (contains(name, BYTES("/")) || bytes_starts(name, BYTES(".")) ||
	    bytes_ends(name, BYTES(".whl")) || bytes_ends(name, BYTES(".tar.gz"))) {
		read_location(text, v);
		return true;
	}
	if (bytes_starts(rest, BYTES("[")))
		rest = bytes_trim(after(rest, BYTES("]")));
	rest = bytes_after(rest, bytes_starts(rest, BYTES("(")));
	found(v, ECOSYSTEM_PYPI, name,
	      bytes_starts(rest, BYTES("@")) ? BYTES("") : pinned_by(rest));
	/* Conda has names such as _libgcc_mutex, and may set a version off by a space. */
	return package_name_is_valid(bytes_after(name, bytes_starts(name, BYTES("_")))) &&
	       (!rest.len || ascii_is_digit(rest.p[0]) ||
	        bytes_find(BYTES("<>=!~;@\\-*"), rest.p[0]) < strlen("<>=!~;@\\-*")) &&
	       !bytes_starts(rest, BYTES("= "));
}

static void read_option(struct bytes line, const struct lock_visitor *v)
{
	bool is_long = bytes_starts(line, BYTES("--"));
	struct bytes option = is_long ? until_any(line, " \t=") : bytes_first(line, 2);
	struct bytes value = bytes_trim(bytes_after(line, option.len + is_long));

	if (bytes_equal(option, BYTES("-e")) || bytes_equal(option, BYTES("--editable")))
		read_requirement(value, v);
	else if (bytes_equal(option, BYTES("-r")) || bytes_equal(option, BYTES("--requirement")) ||
	         bytes_equal(option, BYTES("-c")) || bytes_equal(option, BYTES("--constraint")))
		v->include(v->context, value);
}

static bool read_line(struct bytes line, const struct lock_visitor *v)
{
	line.len = bytes_search(line, BYTES(" #"));
	line = bytes_trim(bytes_first(line, bytes_search(line, BYTES("\t#"))));
	if (!line.len || line.p[0] == '#' || bytes_equal(line, BYTES("@EXPLICIT")))
		return true;
	if (line.p[0] != '-')
		return read_requirement(line, v);
	read_option(line, v);
	return true;
}

static int read_requirements(struct bytes text, const struct lock_visitor *v, struct error *error)
{
	struct buffer joined = { 0 };
	int err = 0;

	for (unsigned number = 1; !err && text.len; number++) {
		struct bytes line = bytes_trim(bytes_split(&text, '\n'));
		bool goes_on = bytes_ends(line, BYTES("\\")) && !bytes_starts(line, BYTES("#"));

		buffer_printf(&joined, "%.*s", BYTES_ARG(bytes_first(line, line.len - goes_on)));
		if (goes_on && text.len)
			continue;
		if (joined.failed)
			err = error_no_memory(error);
		else if (!read_line(buffer_bytes(&joined), v))
			err = error_set(error, -EINVAL,
			                "line %u is no requirement, and the file is no lock file "
			                "of uv, Poetry, PDM, Pipenv, pip, conda or npm",
			                number);
		buffer_clear(&joined);
	}
	buffer_free(&joined);
	return err;
}

/*
 * The lock files in TOML are written by programs, with a table [[package]] or [[packages]] for
 * each, whose name and version are plain strings on lines of their own.
 */
static void read_toml(struct bytes text, const struct lock_visitor *v)
{
	struct bytes name = { 0 }, version = { 0 };
	bool in_package = false;

	while (text.len) {
		struct bytes line = bytes_trim(bytes_split(&text, '\n')), value = line;
		struct bytes key = bytes_trim(bytes_split(&value, '='));

		value = until_any(bytes_after(bytes_trim(value), 1), "\"'");
		if (bytes_starts(line, BYTES("["))) {
			found(v, ECOSYSTEM_PYPI, name, version);
			name.len = version.len = 0;
			in_package = bytes_starts(line, BYTES("[[package]]")) ||
			             bytes_starts(line, BYTES("[[packages]]"));
		} else if (in_package && bytes_equal(key, BYTES("name"))) {
			name = value;
		} else if (in_package && bytes_equal(key, BYTES("version"))) {
			version = value;
		}
	}
	found(v, ECOSYSTEM_PYPI, name, version);
}

static struct bytes json_text(const struct json_node *object, struct bytes key)
{
	const struct json_node *member = json_member(object, key);

	return member ? member->text : BYTES("");
}

/* Pipenv has a member for each group of packages, such as "default". */
static void read_pipenv(const struct json_node *root, const struct lock_visitor *v)
{
	JSON_EACH(group, root)
		JSON_EACH(p, bytes_equal(group->key, BYTES("_meta")) ? NULL : group)
			found(v, ECOSYSTEM_PYPI, p->key, pinned_by(json_text(p, BYTES("version"))));
}

/* A key is the package's folder, and a package that is installed under an alias has a name. */
static void read_npm(const struct json_node *packages, const struct lock_visitor *v)
{
	JSON_EACH(p, packages) {
		struct bytes folder = p->key, name = json_text(p, BYTES("name"));

		while (contains(folder, BYTES("node_modules/")))
			folder = after(folder, BYTES("node_modules/"));
		found(v, ECOSYSTEM_NPM, name.len ? name : folder, json_text(p, BYTES("version")));
	}
}

static int read_json(struct bytes text, const struct lock_visitor *v, struct error *error)
{
	struct json_parser parser = { 0 };
	const struct json_node *root;
	int err = json_parse(&parser, text, &root);

	if (err)
		error_format(error, "line %zu: %s", parser.newlines + 1,
		             parser.problem ? parser.problem : "the JSON is cut short");
	else if (json_member(root, BYTES("_meta")))
		read_pipenv(root, v);
	else if (json_member(root, BYTES("packages")))
		read_npm(json_member(root, BYTES("packages")), v);
	else
		err = error_set(error, -EINVAL,
		                "it is neither a Pipfile.lock nor a package-lock.json of npm 7 or "
		                "later");
	json_parser_free(&parser);
	return err;
}

/* An environment.yml has `dependencies`, and a conda-lock.yml has `package`. */
static int read_conda(struct bytes text, const struct lock_visitor *v, struct error *error)
{
	const struct ytree *root = NULL;
	struct arena arena = { 0 };
	int err = ytree_parse(&root, &arena, "as YAML", text, error);

	YTREE_EACH(item, ytree_get(root, "dependencies")) {
		read_line(bytes_of(item->text), v);
		YTREE_EACH(line, ytree_get(item, "pip"))
			read_line(bytes_of(line->text), v);
	}
	YTREE_EACH(p, ytree_get(root, "package"))
		found(v, ECOSYSTEM_PYPI, bytes_of(ytree_get_text(p, "name")),
		      bytes_of(ytree_get_text(p, "version")));
	arena_free(&arena);
	return err;
}

static bool starts_line(struct bytes text, struct bytes start)
{
	while (text.len)
		if (bytes_starts(bytes_split(&text, '\n'), start))
			return true;
	return false;
}

int lock_file_parse(struct bytes text, const struct lock_visitor *v, struct error *error)
{
	if (bytes_starts(bytes_trim(text), BYTES("{")))
		return read_json(text, v, error);
	if (starts_line(text, BYTES("dependencies:")) || starts_line(text, BYTES("package:")))
		return read_conda(text, v, error);
	/* The second and third are Poetry's and pip's with no package. */
	if (!starts_line(text, BYTES("[[package")) && !starts_line(text, BYTES("package = []")) &&
	    !starts_line(text, BYTES("lock-version")))
		return read_requirements(text, v, error);
	read_toml(text, v);
	return 0;
}
