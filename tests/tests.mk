# Tests and linters. `test` and `lint` install what they lack; their parts install nothing.

.PHONY: test test-sigma-alone test-unit test-e2e agent-venv
.PHONY: check-packages lint lint-format lint-python lint-shell tidy

UNIT_PROGRAMS := $(patsubst tests/unit/%.c,$(B)/tests/%,$(UNIT_TESTS))
UNIT_RUNS := $(UNIT_PROGRAMS:$(B)/tests/%=run-%)
.PHONY: $(UNIT_RUNS)

test:
	@$(ENSURE_PACKAGES) $(TEST_PACKAGES)
	@$(MAKE) $(SUBMAKE_FLAGS) test-sigma-alone agent-venv
	@for sanitize in 0 1; do \
		$(MAKE) $(SUBMAKE_FLAGS) SANITIZE=$$sanitize --output-sync all test-unit && \
		$(MAKE) $(SUBMAKE_FLAGS) SANITIZE=$$sanitize test-e2e || exit; \
	done
	@$(MAKE) $(SUBMAKE_FLAGS) SANITIZE=0 test-browser

check-packages:
	@$(ENSURE_PACKAGES) $(TEST_PACKAGES) $(LINT_PACKAGES)

test-unit: $(UNIT_RUNS)

# The library must build, link and run with nothing of the sensor.
test-sigma-alone:
	@$(MAKE) --no-print-directory -s -C sigma
	sigma/build/example

# Shows cmocka's totals, and everything if a test failed or was skipped.
$(UNIT_RUNS): run-%: $(B)/tests/%
	@UBSAN_OPTIONS=print_stacktrace=1 timeout 300 $< >$<.log 2>&1 || \
		{ cat $<.log; echo "$< failed"; exit 1; }
	@if grep -q '^\[  SKIPPED' $<.log; then cat $<.log; \
		[ -z "$$CI" ] || { echo "$<: a skip is a failure in CI"; exit 1; }; \
	else echo $<; grep '^\[  PASSED' $<.log; fi

# Real smolagents and botocore, shared by both builds. A copy of the list marks a finished venv.
AGENT_VENV := build/agent-venv

agent-venv: $(AGENT_VENV)/requirements.txt

$(AGENT_VENV)/requirements.txt: tests/e2e/agent/requirements.txt
	@echo "Installing smolagents, botocore and the rest of $< from PyPI into $(@D)"
	@$(PYTHON) -m venv --clear $(@D)
	@$(@D)/bin/pip install --quiet --only-binary :all: --requirement $<
	@cp $< $@

# Each test has its own folder, ports, namespace and cgroup, so they can run side by side.
# Many of them mostly wait, so a core takes two.
test-e2e: $(B)/strayflow
	STRAYFLOW=$< $(PYTHON) -m pytest -q -n $$(($(JOBS) * 2)) $(PYTEST_FLAGS)

find_files = $(shell find $(1) -name '$(2)' -not -path '*/build/*')
C_FILES = $(call find_files,sensor sigma tests,*.[ch])
FILES ?= $(filter %.c,$(C_FILES))
LINT := build/lint
VENV := $(LINT)/venv
PYTHON_LINTERS := ruff==0.17.8 mypy==2.5.0

lint:
	@$(ENSURE_PACKAGES) $(LINT_PACKAGES)
	@$(MAKE) $(SUBMAKE_FLAGS) --output-sync --keep-going lint-format lint-python lint-shell tidy

lint-format:
	@echo "  FORMAT"
	@clang-format --dry-run --Werror $(C_FILES)

$(VENV)/installed: tests/tests.mk
	$(PYTHON) -m venv $(VENV)
	$(VENV)/bin/pip install --quiet $(PYTHON_LINTERS)
	@touch $@

lint-python: $(VENV)/installed
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy $(call find_files,deploy rules sensor sigma,*.py)

lint-shell:
	shellcheck .ci/run $(call find_files,deploy sensor sigma tests,*.sh)

# The analyzer's default of 225,000 nodes a function is where nearly all of the time would go.
TIDY_BUDGET := -Xclang -analyzer-config -Xclang max-nodes=10000
TIDY_FLAGS = $(if $(filter %.bpf.c,$<),$(BPF_FLAGS),$(ALL_CPPFLAGS) -Itests/unit)

tidy: $(patsubst %,$(LINT)/%.ok,$(filter %.c,$(FILES)))

# A file is checked again only when it, or a header that it includes, has changed.
$(LINT)/%.c.ok: %.c .clang-tidy
	@echo "  TIDY  $<"
	@mkdir -p $(@D)
	@clang-tidy --quiet $< -- $(TIDY_FLAGS) $(TIDY_BUDGET) -fno-caret-diagnostics
	@clang $(TIDY_FLAGS) -MM -MP -MT $@ -MF $(@:.ok=.d) $<
	@touch $@

-include $(patsubst %.c,$(LINT)/%.c.d,$(filter %.c,$(C_FILES)))
