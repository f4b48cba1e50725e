#include "cmd/command.h"

#include <getopt.h>
#include <stdio.h>

#include "base/log.h"
#include "base/text.h"
#include "config/config_file.h"

#define HELP_COLUMN 29
#define HELP_WIDTH 100
#define FIRST_ROW_CODE 256 /* getopt's code for a row of the table, beyond all letters */
#define OPERAND_CODE 1

void command_print(struct bytes text, size_t width)
{
	struct buffer safe = { 0 };
	size_t columns = 0;

	text_add_printable(&safe, text);
	for (size_t i = 0; i < safe.len; i++)
		columns += (safe.p[i] & 0xc0) != 0x80;
	printf("%s%*s", buffer_text(&safe), columns < width ? (int)(width - columns) : 0, "");
	buffer_free(&safe);
}

static void print_wrapped(const char *text, int column)
{
	for (struct bytes rest = bytes_of(text); rest.len;) {
		struct bytes word = bytes_split(&rest, ' ');

		if (column + 1 + (int)word.len > HELP_WIDTH)
			column = printf("\n%*s", HELP_COLUMN, "") - 1;
		column += printf(" %.*s", BYTES_ARG(word));
	}
	putchar('\n');
}

static void print_option(char letter, const char *name, const char *value, const char *help)
{
	int column = letter ? printf("  -%c, --%s", letter, name) : printf("      --%s", name);

	if (value)
		column += printf(" %s", value);
	if (column >= HELP_COLUMN)
		column = printf("\n") - 1;
	printf("%*s", HELP_COLUMN - column, "");
	print_wrapped(help, HELP_COLUMN);
}

static void print_help(const struct command *command)
{
	const struct option_def *o;

	printf("Usage: strayflow %s [OPTION]...%s%s\n\n%s\nOptions:\n", command->name,
	       command->operands[0] ? " " : "", command->operands, command->details);
	for (size_t row = 0; (o = option_at(row)); row++)
		if (o->commands & command->options)
			print_option(o->letter, o->name, o->value, o->help);
	print_option('h', "help", NULL, "show this help");
}

struct parser {
	const struct command *command;
	struct option longs[CONFIG_MAX_OPTIONS + 2];
	char letters[CONFIG_MAX_OPTIONS * 2 + 4];
};

/* "-" keeps operands in their place, and ":" tells a missing value from an unknown option. */
static void prepare(struct parser *p)
{
	char *letter = stpcpy(p->letters, "-:h");
	struct option *next = p->longs;
	const struct option_def *o;

	*next++ = (struct option){ "help", no_argument, NULL, 'h' };
	for (size_t row = 0; (o = option_at(row)); row++) {
		if (!(o->commands & p->command->options))
			continue;
		*next++ = (struct option){ o->name, o->value ? required_argument : no_argument,
			                   NULL, FIRST_ROW_CODE + (int)row };
		if (o->letter)
			*letter++ = o->letter;
		if (o->letter && o->value)
			*letter++ = ':';
	}
}

/* The row of getopt's code, or one past the last. */
static size_t row_of(const struct parser *p, int code)
{
	const struct option_def *o;
	size_t row = 0;

	if (code >= FIRST_ROW_CODE)
		return (size_t)(code - FIRST_ROW_CODE);
	while ((o = option_at(row)) && !(o->letter == code && o->commands & p->command->options))
		row++;
	return row;
}

static int refuse_long(const struct parser *p, const char *argument, struct error *error)
{
	struct bytes rest = bytes_after(bytes_of(argument), 2);
	struct text_suggestion near = { .word = bytes_split(&rest, '=') };
	const struct option_def *o;
	bool elsewhere = false;

	for (size_t row = 0; (o = option_at(row)); row++) {
		bool ours = o->commands & p->command->options;

		if (ours && !o->value && bytes_equal(near.word, bytes_of(o->name)))
			return error_set(error, -EINVAL, "--%s takes no value", o->name);
		if (ours)
			text_suggest(&near, bytes_of(o->name));
		elsewhere |= bytes_equal(near.word, bytes_of(o->name));
	}
	if (elsewhere)
		return error_set(error, -EINVAL, "--%.*s is an option of another command",
		                 BYTES_ARG(near.word));
	if (near.best.len)
		return error_set(error, -EINVAL, "unknown option --%.*s (did you mean --%.*s?)",
		                 BYTES_ARG(near.word), BYTES_ARG(near.best));
	return error_set(error, -EINVAL, "unknown option --%.*s", BYTES_ARG(near.word));
}

/* getopt also takes abbreviations, which a later option could make ambiguous. */
static bool is_spelt_out(const char *argument, const char *name)
{
	struct bytes rest = bytes_after(bytes_of(argument), 2);

	return bytes_equal(bytes_split(&rest, '='), bytes_of(name));
}

static void mask(char *from, const char *to)
{
	memset(from, '*', (size_t)(to - from));
}

/*
 * Any user can read a process's arguments. Returns a copy of a URL, and masks its secrets. It masks
 * more than url_parse() would call the login, since a password may hold a slash by mistake.
 */
static const char *take_argument(struct config *c, char *argument)
{
	char *rest = argument ? strstr(argument, "://") : NULL;
	const char *copy = rest ? arena_text(&c->arena, bytes_of(argument)) : NULL;

	if (!copy)
		return argument;
	for (char *at = rest; (at = strstr(at, "password=")); at += strlen("password="))
		mask(at + strlen("password="), at + strcspn(at, "&"));
	if (strrchr(rest, '@'))
		mask(rest + strlen("://"), strrchr(rest, '@'));
	return copy;
}

static int take_option(const struct parser *p, int code, const char *argument, struct config *c,
                       struct error *error)
{
	size_t row = row_of(p, code == ':' ? optopt : code);
	const struct option_def *o = option_at(row);

	if (bytes_starts(bytes_of(argument), BYTES("--")) &&
	    (!o || !is_spelt_out(argument, o->name)))
		return refuse_long(p, argument, error);
	if (!o)
		return error_set(error, -EINVAL, "unknown option -%c", optopt);
	if (code == ':')
		return error_set(error, -EINVAL, "%s needs a value: %s", argument, o->value);
	c->given[row] = true;
	int err = option_set(c, o, take_argument(c, optarg), error);
	return err ? error_set(error, err, "--%s: %s", o->name, error->text) : 0;
}

static int check_operands(const struct command *command, struct ytree_texts operands,
                          struct error *error)
{
	if (operands.count < command->min_operands)
		return error_set(error, -EINVAL, "'%s' needs %s", command->name, command->operands);
	if (operands.count > command->max_operands)
		return error_set(error, -EINVAL, "'%s' does not take the argument '%s'",
		                 command->name, operands.items[command->max_operands]);
	return 0;
}

/* 1 if help was asked for. */
static int parse(const struct command *command, int argc, char **argv, struct config *c,
                 struct ytree_texts *operands, struct error *error)
{
	struct parser p = { .command = command };
	int err = 0;

	operands->items = arena_array(&c->arena, (size_t)argc, sizeof(*operands->items));
	if (!operands->items)
		return error_no_memory(error);
	prepare(&p);
	while (!err) {
		const char *argument = argv[optind];
		int code = getopt_long(argc, argv, p.letters, p.longs, NULL);

		if (code == -1)
			break;
		if (code == 'h')
			return 1;
		if (code == OPERAND_CODE)
			operands->items[operands->count++] = take_argument(c, optarg);
		else
			err = take_option(&p, code, argument, c, error);
	}
	while (!err && optind < argc)
		operands->items[operands->count++] = argv[optind++];
	return err ? err : check_operands(command, *operands, error);
}

enum exit_status command_execute(const struct command *command, int argc, char **argv)
{
	enum exit_status status = EXIT_DONE;
	struct ytree_texts operands = { 0 };
	struct config config;
	struct error error;

	config_init(&config, command->options & FOR_RUN);
	int err = parse(command, argc, argv, &config, &operands, &error);
	if (err > 0) {
		print_help(command);
	} else if (err) {
		log_error("%s; see 'strayflow %s --help'", error.text, command->name);
		status = err == -ENOMEM ? EXIT_FAILED : EXIT_USAGE;
	} else if ((err = config_load(&config, &error))) {
		log_error("%s", error.text);
		status = err == -EINVAL ? EXIT_USAGE : EXIT_FAILED;
	} else {
		status = command->run(&config, operands);
	}
	config_free(&config);
	return status;
}
