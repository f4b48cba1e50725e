/* Finding functions in this host's libssl, whole and damaged. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <dlfcn.h>
#include <elf.h>

#include "base/file.h"
#include "source/tls/elf_symbols.h"
#include "source/tls/probe_plan.h"

#define FUNCTION "SSL_write"

static uint64_t offset_of(struct bytes file, const char *name)
{
	struct elf_function function = { .name = name };
	struct elf_facts facts;

	elf_symbols_find(file, &function, 1, &facts);
	return function.code.p ? (uint64_t)(function.code.p - file.p) : 0;
}

/* Reads the library's file, and gives the function where the dynamic loader has put it. */
static const void *load_libssl(struct buffer *file)
{
	void *library = dlopen("libssl.so.3", RTLD_NOW);
	struct error error;
	Dl_info info;

	assert_non_null(library);
	const void *code = dlsym(library, FUNCTION);
	assert_true(dladdr(code, &info));
	assert_int_equal(file_read(info.dli_fname, (size_t)64 << 20, file, &error), 0);
	return code;
}

static void the_offset_is_that_of_the_loaded_code(void **state)
{
	struct buffer file = { 0 };
	const void *code = load_libssl(&file);
	uint64_t offset = offset_of(buffer_bytes(&file), FUNCTION);

	(void)state;
	assert_in_range(offset, 1, file.len - 64);
	/* A sensor that runs on this host may have put a breakpoint on the first instruction. */
	assert_memory_equal(file.p + offset + 4, (const uint8_t *)code + 4, 60);
	assert_int_equal(offset_of(buffer_bytes(&file), "SSL_writ"), 0);
	assert_int_equal(offset_of(buffer_bytes(&file), "memcpy"), 0); /* only imported */
	buffer_free(&file);
}

static void damage_each_byte(struct buffer *file, size_t from, size_t count)
{
	for (size_t at = from; at < from + count; at++) {
		file->p[at] ^= 0xff;
		assert_true(offset_of(buffer_bytes(file), FUNCTION) < file->len);
		file->p[at] ^= 0xff;
	}
}

static void damaged_headers_give_no_offset_outside_the_file(void **state)
{
	struct buffer file = { 0 };
	Elf64_Ehdr header;

	(void)state;
	load_libssl(&file);
	memcpy(&header, file.p, sizeof(header));
	damage_each_byte(&file, 0, sizeof(header));
	damage_each_byte(&file, header.e_phoff, header.e_phnum * sizeof(Elf64_Phdr));
	damage_each_byte(&file, header.e_shoff, header.e_shnum * sizeof(Elf64_Shdr));
	for (size_t size = 0; size < 8192; size++)
		assert_int_equal(offset_of(bytes_make(file.p, size), FUNCTION), 0);
	buffer_free(&file);
}

/* In this form, a file can have libelf allocate for millions of sections. */
static void an_extended_count_of_sections_is_refused(void **state)
{
	struct buffer file = { 0 };
	Elf64_Ehdr header;

	(void)state;
	load_libssl(&file);
	memcpy(&header, file.p, sizeof(header));
	const uint64_t count = header.e_shnum;
	memcpy(file.p + header.e_shoff + offsetof(Elf64_Shdr, sh_size), &count, sizeof(count));
	header.e_shnum = 0;
	memcpy(file.p, &header, sizeof(header));
	assert_int_equal(offset_of(buffer_bytes(&file), FUNCTION), 0);
	buffer_free(&file);
}

static void a_library_without_symbols_is_known_to_hide_tls(void **state)
{
	struct buffer file = { 0 };
	struct probe_plan plan;

	(void)state;
	load_libssl(&file);
	probe_plan_make(buffer_bytes(&file), true, &plan);
	assert_true(plan.count && !plan.hides_tls);
	for (size_t at; (at = bytes_search(buffer_bytes(&file), BYTES(FUNCTION))) < file.len;)
		file.p[at] = 'X';
	probe_plan_make(buffer_bytes(&file), true, &plan);
	assert_true(!plan.count && plan.hides_tls);
	buffer_free(&file);
}

static void where_return_probes_can_crash_there_are_none(void **state)
{
	struct buffer file = { 0 };
	struct probe_plan plan;

	(void)state;
	assert_true(uprobes_return_safely("6.1.0-30-amd64"));
	assert_false(uprobes_return_safely("6.11.0-19-generic"));
	assert_false(uprobes_return_safely("6.12.13"));
	assert_true(uprobes_return_safely("6.12.14"));
	assert_false(uprobes_return_safely("6.13-rc1"));
	assert_true(uprobes_return_safely("6.13.3"));
	load_libssl(&file);
	probe_plan_make(buffer_bytes(&file), false, &plan);
	assert_true(plan.count);
	for (size_t i = 0; i < plan.count; i++)
		assert_false(plan.sites[i].at_return);
	buffer_free(&file);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_offset_is_that_of_the_loaded_code),
		cmocka_unit_test(damaged_headers_give_no_offset_outside_the_file),
		cmocka_unit_test(an_extended_count_of_sections_is_refused),
		cmocka_unit_test(a_library_without_symbols_is_known_to_hide_tls),
		cmocka_unit_test(where_return_probes_can_crash_there_are_none),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
