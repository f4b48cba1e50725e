/* Finds functions in a 64-bit little-endian ELF file, which may be hostile. */
#ifndef STRAYFLOW_SOURCE_TLS_ELF_SYMBOLS_H
#define STRAYFLOW_SOURCE_TLS_ELF_SYMBOLS_H

#include "base/bytes.h"

struct elf_function {
	const char *name;
	struct bytes code; /* within the file; its `p` is NULL if the function is not there */
};

struct elf_facts {
	unsigned machine;       /* such as EM_X86_64 */
	struct bytes constants; /* the section .rodata */
};

/* Looks in .dynsym and .symtab. False if the file is no such ELF file. */
bool elf_symbols_find(struct bytes file, struct elf_function *functions, size_t count,
                      struct elf_facts *facts);

#endif
