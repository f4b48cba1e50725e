/* What a fuzz target is, and what all of them share. To add one, see docs/develop/fuzzing.md. */
#ifndef STRAYFLOW_TESTS_FUZZ_H
#define STRAYFLOW_TESTS_FUZZ_H

#include "base/buffer.h"

/*
 * The input lies in an allocation of exactly its size. Returns how much the parser accepted,
 * such as events or rules: a target whose seeds all give 0 does not reach its parser, and fails.
 */
typedef size_t fuzz_fn(struct bytes input);

struct fuzz_target {
	const char *name;
	fuzz_fn *run;
	const char *sources; /* globs of the parser's files: for coverage, and for a dictionary */
	struct fuzz_target *next;
};

#define FUZZ_TARGET(name, function, sources)                                                       \
	__attribute__((constructor)) static void register_##function(void)                         \
	{                                                                                          \
		static struct fuzz_target target = { name, function, sources, NULL };              \
		fuzz_register(&target);                                                            \
	}

/* A property that must hold for every input. */
#define FUZZ_CHECK(condition) ((condition) ? (void)0 : fuzz_fail(__FILE__, __LINE__, #condition))

void fuzz_register(struct fuzz_target *target);
_Noreturn void fuzz_fail(const char *file, int line, const char *condition);
/* In order of name. */
const struct fuzz_target *fuzz_targets(void);

/* An allocation of exactly this size, so that a read past its end is caught. */
struct bytes fuzz_copy(struct bytes data);
void fuzz_free(struct bytes copy);
/* The path of a file in memory with this content. It holds until the next call. */
const char *fuzz_file(struct bytes content);

/*
 * An input of several pieces has FUZZ_SEPARATOR between them, which unlike a length survives
 * insertions. Each piece starts with a byte that says what to do with it.
 */
#define FUZZ_SEPARATOR "\xfe\xfd\xfc"

struct fuzz_piece {
	uint8_t how;
	struct bytes data;
};

bool fuzz_next_piece(struct bytes *input, struct fuzz_piece *out);

/* Well-formed UTF-8 with no ASCII control character, except line feeds if they are allowed. */
bool fuzz_is_text(struct bytes text, bool lines);

#endif
