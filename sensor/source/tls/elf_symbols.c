#include "source/tls/elf_symbols.h"

#include <gelf.h>
#include <limits.h>

#define SEGMENTS_MAX 64

/*
 * libelf would also take archives and other byte orders. It allocates for every section, and a
 * count of 0 in the header means that the true count, which may be millions, stands elsewhere.
 */
static bool is_plain_elf64(struct bytes file)
{
	Elf64_Ehdr header;

	if (file.len < sizeof(header))
		return false;
	memcpy(&header, file.p, sizeof(header));
	return !memcmp(header.e_ident, ELFMAG, SELFMAG) && header.e_ident[EI_CLASS] == ELFCLASS64 &&
	       header.e_ident[EI_DATA] == ELFDATA2LSB && header.e_shnum;
}

/* Not from elf_strptr(), which inflates a compressed table of any size. */
static struct bytes section_bytes(Elf *elf, struct bytes file, size_t index)
{
	GElf_Shdr header;

	if (!gelf_getshdr(elf_getscn(elf, index), &header) || header.sh_type == SHT_NOBITS)
		return BYTES("");
	return bytes_first(bytes_after(file, header.sh_offset), header.sh_size);
}

static bool is_named(struct bytes names, size_t at, const char *name)
{
	return at < names.len && names.p[at] == (uint8_t)name[0] &&
	       bytes_starts(bytes_after(names, at), bytes_make(name, strlen(name) + 1));
}

static struct bytes code_of(Elf *elf, struct bytes file, const GElf_Sym *symbol)
{
	GElf_Phdr p;

	for (int i = 0; i < SEGMENTS_MAX && gelf_getphdr(elf, i, &p); i++) {
		struct bytes segment = bytes_first(bytes_after(file, p.p_offset), p.p_filesz);
		uint64_t within = symbol->st_value - p.p_vaddr;

		if (p.p_type == PT_LOAD && p.p_flags & PF_X && symbol->st_value >= p.p_vaddr &&
		    within < segment.len)
			return bytes_first(bytes_after(segment, within), symbol->st_size);
	}
	return (struct bytes){ 0 };
}

static void search_table(Elf *elf, struct bytes file, Elf_Scn *table, struct bytes names,
                         struct elf_function *functions, size_t count)
{
	Elf_Data *symbols = elf_getdata(table, NULL);
	GElf_Sym s;

	for (int i = 0; symbols && i < INT_MAX && gelf_getsym(symbols, i, &s); i++) {
		if (GELF_ST_TYPE(s.st_info) != STT_FUNC || s.st_shndx == SHN_UNDEF || !s.st_size)
			continue;
		for (struct elf_function *f = functions; f < functions + count; f++)
			if (!f->code.p && is_named(names, s.st_name, f->name))
				f->code = code_of(elf, file, &s);
	}
}

/* Only the first table of each kind counts, so the work is linear in the size of the file. */
static void search_sections(Elf *elf, struct bytes file, struct elf_function *functions,
                            size_t count, struct elf_facts *facts)
{
	bool searched[2] = { false, false };
	Elf64_Ehdr start;
	GElf_Shdr header;

	memcpy(&start, file.p, sizeof(start));
	struct bytes titles = section_bytes(elf, file, start.e_shstrndx);
	facts->machine = start.e_machine;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		if (!gelf_getshdr(section, &header))
			continue;
		if (is_named(titles, header.sh_name, ".rodata"))
			facts->constants = section_bytes(elf, file, elf_ndxscn(section));
		bool is_dynamic = header.sh_type == SHT_DYNSYM;
		if ((!is_dynamic && header.sh_type != SHT_SYMTAB) || searched[is_dynamic])
			continue;
		searched[is_dynamic] = true;
		search_table(elf, file, section, section_bytes(elf, file, header.sh_link),
		             functions, count);
	}
}

bool elf_symbols_find(struct bytes file, struct elf_function *functions, size_t count,
                      struct elf_facts *facts)
{
	*facts = (struct elf_facts){ .constants = BYTES("") };
	for (size_t i = 0; i < count; i++)
		functions[i].code = (struct bytes){ 0 };
	if (!is_plain_elf64(file) || elf_version(EV_CURRENT) == EV_NONE)
		return false;
	/* The prototype lacks const, but libelf writes to an image only when it is asked to. */
	const union {
		const uint8_t *given;
		char *writable;
	} image = { file.p };
	Elf *elf = elf_memory(image.writable, file.len);
	if (!elf)
		return false;
	search_sections(elf, file, functions, count, facts);
	elf_end(elf);
	return true;
}
