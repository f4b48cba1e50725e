#include "source/tls/elf_symbols.h"

#include <gelf.h>
#include <limits.h>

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

/* Only the first such table counts, so the work is linear in the size of the file. */
static Elf_Scn *find_dynamic_symbols(Elf *elf, GElf_Shdr *header)
{
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
		if (gelf_getshdr(section, header) && header->sh_type == SHT_DYNSYM)
			return section;
	return NULL;
}

/* Names are not taken from elf_strptr(), which inflates a compressed table of any size. */
static uint64_t find_address(Elf *elf, const char *name)
{
	struct bytes wanted = bytes_make(name, strlen(name) + 1);
	GElf_Shdr header;
	GElf_Sym s;
	Elf_Scn *section = find_dynamic_symbols(elf, &header);

	if (!section)
		return 0;
	Elf_Data *symbols = elf_getdata(section, NULL);
	Elf_Data *strings = elf_rawdata(elf_getscn(elf, header.sh_link), NULL);
	if (!symbols || !strings || !strings->d_buf)
		return 0;
	struct bytes names = bytes_make(strings->d_buf, strings->d_size);
	for (int i = 0; i < INT_MAX && gelf_getsym(symbols, i, &s); i++)
		if (GELF_ST_TYPE(s.st_info) == STT_FUNC && s.st_shndx != SHN_UNDEF &&
		    bytes_starts(bytes_after(names, s.st_name), wanted))
			return s.st_value;
	return 0;
}

static uint64_t offset_of(Elf *elf, struct bytes file, uint64_t address)
{
	GElf_Phdr p;

	for (int i = 0; i < PN_XNUM && gelf_getphdr(elf, i, &p); i++) {
		uint64_t within = address - p.p_vaddr;

		if (p.p_type == PT_LOAD && p.p_flags & PF_X && address >= p.p_vaddr &&
		    within < p.p_filesz && within < bytes_after(file, p.p_offset).len)
			return p.p_offset + within;
	}
	return 0;
}

uint64_t elf_symbols_offset(struct bytes file, const char *name)
{
	if (!is_plain_elf64(file) || elf_version(EV_CURRENT) == EV_NONE)
		return 0;
	/* The prototype lacks const, but libelf writes to an image only when it is asked to. */
	const union {
		const uint8_t *given;
		char *writable;
	} image = { file.p };
	Elf *elf = elf_memory(image.writable, file.len);
	if (!elf)
		return 0;
	uint64_t address = find_address(elf, name);
	uint64_t offset = address ? offset_of(elf, file, address) : 0;
	elf_end(elf);
	return offset;
}
