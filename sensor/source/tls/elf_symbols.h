/* Finds exported functions in a 64-bit little-endian ELF library, which may be hostile. */
#ifndef STRAYFLOW_SOURCE_TLS_ELF_SYMBOLS_H
#define STRAYFLOW_SOURCE_TLS_ELF_SYMBOLS_H

#include "base/bytes.h"

/* Where in the file the function's code starts; 0 if it is not there, or the file is damaged. */
uint64_t elf_symbols_offset(struct bytes file, const char *name);

#endif
