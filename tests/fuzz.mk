# Fuzzing. `make test` replays the seeds and what was found; campaigns are no part of CI.

.PHONY: fuzz fuzz-build fuzz-coverage test-fuzz-inputs

FUZZ_PACKAGES := libclang-rt-dev llvm libcmocka-dev python3-pytest python3-hpack \
	python3-cryptography zstd
FUZZ_SECONDS ?= 300
FUZZ_SOURCES := $(filter-out tests/fuzz/main_%,$(wildcard tests/fuzz/*.c))
FUZZ_PARTS := $(call objects,$(FUZZ_SOURCES)) $(B)/libsupport.a $(ARCHIVES)
FUZZ_SEEDS := build/fuzz-seeds
# Unlike gcc, clang does not define the macro by which the arenas know of the sanitizer.
FUZZ_MODE := -O1 -fsanitize=address,undefined,fuzzer-no-link -fno-sanitize-recover=all \
	-fno-omit-frame-pointer -D__SANITIZE_ADDRESS__
FUZZ_CAMPAIGN = $(PYTHON) -B tests/fuzz/campaign.py --jobs $(JOBS) $(FUZZ_TARGETS)

$(FUZZ_SEEDS)/made: $(wildcard tests/fuzz/*seeds.py tests/e2e/support/*.py rules/*/*)
	@rm -rf $(@D)
	@PYTHONPATH=tests/e2e $(PYTHON) -B tests/fuzz/seeds.py $(@D)
	@touch $@

$(B)/tests/fuzz_replay: $(call objects,tests/fuzz/main_replay.c) $(FUZZ_PARTS)
	@mkdir -p $(@D)
	@$(CC) $(ALL_CFLAGS) $(ALL_LDFLAGS) -o $@ $^ $(LIBRARY_LIBS) -lcmocka -lm $(LDLIBS)

test-unit: test-fuzz-inputs

# The log's last "input:" line names the one that failed.
test-fuzz-inputs: $(B)/tests/fuzz_replay $(FUZZ_SEEDS)/made
	@UBSAN_OPTIONS=print_stacktrace=1 $< $(FUZZ_SEEDS) tests/fuzz/inputs 2>$<.log || \
		{ tac $<.log | sed '/^input: /q' | tac; echo "$< failed"; exit 1; }

# Tracing comparisons finds magic numbers, which only the first stages have. Elsewhere it is slow.
FUZZ_UNTRACED := sigma tests $(addprefix sensor/,base event enrich detect output)
$(FUZZ_UNTRACED:%=build/fuzz/obj/%/%.o): ALL_CFLAGS += -fno-sanitize-coverage=trace-cmp

$(B)/fuzzer: $(call objects,tests/fuzz/main_libfuzzer.c) $(FUZZ_PARTS)
	@echo "  LINK  $@"
	@$(CC) $(ALL_CFLAGS) -fsanitize=fuzzer -o $@ $^ $(LIBRARY_LIBS) -lcmocka -lm $(LDLIBS)

fuzz-build:
	@$(ENSURE_PACKAGES) $(FUZZ_PACKAGES)
	@$(MAKE) $(SUBMAKE_FLAGS) B=build/fuzz CC=clang MODE_FLAGS='$(FUZZ_MODE)' WERROR= \
		build/fuzz/fuzzer $(FUZZ_SEEDS)/made

# FUZZ_TARGETS='http dns' chooses among the targets.
fuzz: fuzz-build
	@$(FUZZ_CAMPAIGN) --seconds $(FUZZ_SECONDS)

fuzz-coverage: fuzz-build
	@$(FUZZ_CAMPAIGN) --coverage

-include $(wildcard $(patsubst %.o,%.d,$(call objects,$(wildcard tests/fuzz/*.c))))
