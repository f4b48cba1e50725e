# The tests that CI runs. `make test` installs what it lacks; its parts install nothing.

.PHONY: test test-quick test-sigma-alone test-unit test-e2e agent-venv
.PHONY: check-packages test-sanitized test-toolchains

PYTEST = $(PYTHON) -m pytest -c tests/pyproject.toml --rootdir=.

UNIT_PROGRAMS := $(patsubst tests/unit/%.c,$(B)/tests/%,$(UNIT_TESTS))
UNIT_RUNS := $(UNIT_PROGRAMS:$(B)/tests/%=run-%)
.PHONY: $(UNIT_RUNS)

# Each end-to-end test runs once, and e2e/conftest.py says which run under the sanitizers. One of
# those that starts the daemon runs on the plain build too, whose seccomp filter is narrower.
PLAIN_PASS := (plain or daemon or not sanitized) and not toolchain
SANITIZED_PASS := sanitized and not plain
QUICK_PASS := not (daemon or server or slow)

test:
	@$(ENSURE_PACKAGES) $(TEST_PACKAGES)
	@$(MAKE) $(SUBMAKE_FLAGS) test-sigma-alone agent-venv
	@$(MAKE) $(SUBMAKE_FLAGS) SANITIZE=0 --output-sync all test-unit
	@$(MAKE) $(SUBMAKE_FLAGS) SANITIZE=0 test-e2e MARKS='$(PLAIN_PASS)'
	@$(MAKE) $(SUBMAKE_FLAGS) SANITIZE=1 --output-sync all test-unit
	@$(MAKE) $(SUBMAKE_FLAGS) SANITIZE=1 test-e2e MARKS='$(SANITIZED_PASS)'
	@$(MAKE) $(SUBMAKE_FLAGS) SANITIZE=0 test-browser

# Needs no root, and so installs nothing. Its tests do not wait, so a core takes one.
test-quick:
	@$(MAKE) $(SUBMAKE_FLAGS) --output-sync all $(UNIT_RUNS)
	@$(MAKE) $(SUBMAKE_FLAGS) test-e2e MARKS='$(QUICK_PASS)' WORKERS=$(JOBS)

# What `make test` leaves out, since Debian 12 has no package for it or building it takes a minute.
test-toolchains:
	@$(MAKE) $(SUBMAKE_FLAGS) test-e2e MARKS=toolchain

# Every end-to-end test under the sanitizers, which takes too long for CI.
test-sanitized:
	@$(MAKE) $(SUBMAKE_FLAGS) SANITIZE=1 test-e2e MARKS='not (plain or toolchain)'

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
WORKERS = $$(($(JOBS) * 2))

test-e2e: $(B)/strayflow
	STRAYFLOW=$< $(PYTEST) -q -n $(WORKERS) $(if $(MARKS),-m '$(MARKS)') $(PYTEST_FLAGS)

# The report's page in headless Chromium. `make test` runs this once: the sanitizers see no browser.

.PHONY: test-browser

test-browser: $(B)/strayflow
	STRAYFLOW=$< $(PYTEST) -q tests/browser $(PYTEST_FLAGS)

# The product with allocations that fail on request, for tests/e2e/project/test_no_memory.py.

STARVED_CALLS := malloc calloc realloc reallocarray aligned_alloc strdup strndup

$(B)/strayflow-starved: $(call objects,$(MAIN) tests/starve/starve.c) $(ARCHIVES)
	@$(CC) $(ALL_CFLAGS) $(ALL_LDFLAGS) $(STARVED_CALLS:%=-Wl,--wrap=%) -o $@ $^ \
		$(LIBRARY_LIBS) -lm $(LDLIBS)

test-e2e: $(B)/strayflow-starved

# The parts of the manual that come from the binary. A test fails if they are out of date.

.PHONY: docs
docs: $(B)/strayflow
	$(PYTHON) -B tests/e2e/support/reference.py $<
