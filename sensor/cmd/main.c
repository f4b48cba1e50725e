#include <signal.h>
#include <stdio.h>

#include "base/log.h"
#include "base/text.h"
#include "cmd/command.h"

static const struct command *const commands[] = {
	&command_run,
	&command_replay,
	&command_rules_check,
	&command_rules_list,
	&command_rules_test,
	&command_rules_explain,
	&command_rules_fields,
	&command_learn,
	&command_tail,
	&command_forward,
	&command_report,
	&command_doctor,
	&command_agents_quarantine,
	&command_agents_release,
	&command_agents, /* after the commands whose names start with its own */
};

static void print_commands(FILE *out, struct bytes group)
{
	fputs("Commands:\n", out);
	for (size_t i = 0; i < COUNT_OF(commands); i++)
		if (bytes_starts(bytes_of(commands[i]->name), group))
			fprintf(out, "  %-18s %s\n", commands[i]->name, commands[i]->summary);
}

static void print_help(FILE *out)
{
	fputs("Usage: strayflow COMMAND [OPTION]... [ARGUMENT]...\n\n"
	      "Ties each network flow to its process, runs Sigma rules over what it sees, and\n"
	      "publishes alerts: for AI agents that fetch internal services or cloud credentials\n"
	      "and send them out.\n\n",
	      out);
	print_commands(out, BYTES(""));
	fputs("\nExamples:\n"
	      "  sudo strayflow run -o 'redis://127.0.0.1:6379?list=strayflow:alerts'\n"
	      "  strayflow replay capture.pcapng\n\n"
	      "'strayflow COMMAND --help' shows a command's options, and --version the version.\n"
	      "Exit status: 0 done, 1 failed, 2 wrong usage, 3 an alert reached --fail-on.\n",
	      out);
}

static bool asks_for_help(const char *word)
{
	return word && (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0);
}

/* How many of the words name the command, or 0. */
static int words_naming(const struct command *command, char **words)
{
	int count = 0;

	for (struct bytes name = bytes_of(command->name); name.len; count++)
		if (!words[count] || !bytes_equal(bytes_split(&name, ' '), bytes_of(words[count])))
			return 0;
	return count;
}

static enum exit_status refuse(char **words)
{
	struct text_suggestion near = { .word = bytes_of(words[0]) };

	for (size_t i = 0; i < COUNT_OF(commands); i++) {
		struct bytes name = bytes_of(commands[i]->name);
		text_suggest(&near, bytes_split(&name, ' '));
	}
	if (bytes_equal(near.best, near.word)) { /* a group, such as "rules" */
		bool help = asks_for_help(words[1]);

		if (!help)
			log_error("'%s' needs one of its commands", words[0]);
		print_commands(help ? stdout : stderr, near.word);
		return help ? EXIT_DONE : EXIT_USAGE;
	}
	if (near.best.len)
		log_error("unknown command '%s'; did you mean '%.*s'?", words[0],
		          BYTES_ARG(near.best));
	else if (words[0][0] == '-')
		log_error("the command comes first, then its options; see 'strayflow --help'");
	else
		log_error("unknown command '%s'; see 'strayflow --help'", words[0]);
	return EXIT_USAGE;
}

static enum exit_status dispatch(int argc, char **argv)
{
	bool help = argc > 1 && strcmp(argv[1], "help") == 0;

	if (argc < 2 || asks_for_help(argv[1]) || (help && argc == 2)) {
		print_help(argc < 2 ? stderr : stdout);
		return argc < 2 ? EXIT_USAGE : EXIT_DONE;
	}
	if (strcmp(argv[1], "--version") == 0 || strcmp(argv[1], "-V") == 0) {
		puts("strayflow " STRAYFLOW_VERSION);
		return EXIT_DONE;
	}
	for (size_t i = 0; i < COUNT_OF(commands); i++) {
		int words = words_naming(commands[i], argv + 1 + help);

		if (words && help)
			return command_execute(commands[i], 2,
			                       (char *[]){ argv[0], "--help", NULL });
		if (words)
			return command_execute(commands[i], argc - words, argv + words);
	}
	return refuse(argv + 1 + help);
}

int main(int argc, char **argv)
{
	/* A reader that goes away, and a file at its size limit, are handled where we write. */
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	enum exit_status status = dispatch(argc, argv);

	if ((fflush(stdout) || ferror(stdout)) && errno != EPIPE) {
		log_error("cannot write to standard output: %m");
		status = EXIT_FAILED;
	}
	return (int)status;
}
