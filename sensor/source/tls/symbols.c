#include "source/tls/symbols.h"

#include <elf.h>

#include "base/cursor.h"

/* Copies row `index` of the table that starts at `offset`. False if it is not all in the file. */
static bool read_row(struct bytes file, uint64_t offset, size_t index, void *row, size_t size)
{
	struct cursor c = cursor_over(file);

	cursor_skip(&c, offset);
	cursor_skip(&c, index * size);
	cursor_copy(&c, row, size);
	return !c.bad;
}

static struct bytes content_of(struct bytes file, const Elf64_Shdr *section)
{
	return bytes_first(bytes_after(file, section->sh_offset), section->sh_size);
}

static uint64_t find_address(struct bytes symbols, struct bytes names, const char *name)
{
	struct bytes wanted = bytes_make(name, strlen(name) + 1);
	Elf64_Sym s;

	for (size_t i = 0; read_row(symbols, 0, i, &s, sizeof(s)); i++)
		if (ELF64_ST_TYPE(s.st_info) == STT_FUNC && s.st_shndx != SHN_UNDEF &&
		    bytes_starts(bytes_after(names, s.st_name), wanted))
			return s.st_value;
	return 0;
}

static uint64_t offset_of(struct bytes file, const Elf64_Ehdr *header, uint64_t address)
{
	Elf64_Phdr p;

	for (size_t i = 0; i < header->e_phnum && read_row(file, header->e_phoff, i, &p, sizeof(p));
	     i++) {
		uint64_t within = address - p.p_vaddr;

		if (p.p_type == PT_LOAD && p.p_flags & PF_X && address >= p.p_vaddr &&
		    within < p.p_filesz && within < bytes_after(file, p.p_offset).len)
			return p.p_offset + within;
	}
	return 0;
}

uint64_t symbols_offset(struct bytes file, const char *name)
{
	Elf64_Ehdr header;
	Elf64_Shdr symbols, names;

	if (!read_row(file, 0, 0, &header, sizeof(header)) ||
	    memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 ||
	    header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_ident[EI_DATA] != ELFDATA2LSB)
		return 0;
	/* A library has one table of dynamic symbols, so the work is linear in its size. */
	for (size_t i = 0;
	     i < header.e_shnum && read_row(file, header.e_shoff, i, &symbols, sizeof(symbols));
	     i++) {
		if (symbols.sh_type != SHT_DYNSYM)
			continue;
		if (!read_row(file, header.e_shoff, symbols.sh_link, &names, sizeof(names)))
			return 0;
		uint64_t address =
			find_address(content_of(file, &symbols), content_of(file, &names), name);
		return address ? offset_of(file, &header, address) : 0;
	}
	return 0;
}
