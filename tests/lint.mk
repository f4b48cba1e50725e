# The linters. `make lint` installs what it lacks; its parts install no package of the system.

.PHONY: lint lint-format lint-python lint-shell lint-js tidy

find_files = $(shell find $(1) -name '$(2)' -not -path '*/build/*')
C_FILES = $(call find_files,sensor sigma tests,*.[ch])
FILES ?= $(filter %.c,$(C_FILES))
LINT := build/lint
VENV := $(LINT)/venv
PYTHON_LINTERS := ruff==0.17.8 mypy==2.5.0

lint:
	@$(ENSURE_PACKAGES) $(LINT_PACKAGES)
	@$(MAKE) $(SUBMAKE_FLAGS) --output-sync --keep-going \
		lint-format lint-python lint-shell lint-js tidy

lint-format:
	@echo "  FORMAT"
	@clang-format --dry-run --Werror $(C_FILES)

$(VENV)/installed: tests/lint.mk
	$(PYTHON) -m venv $(VENV)
	$(VENV)/bin/pip install --quiet --no-compile $(PYTHON_LINTERS)
	@touch $@

lint-python: $(VENV)/installed
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy --config-file tests/pyproject.toml $(call find_files,deploy rules sensor sigma,*.py)

lint-shell:
	shellcheck .ci/run $(call find_files,deploy sensor sigma tests,*.sh)

# Debian 12's ESLint is too old to parse `?.` and `??`.
ESLINT := $(LINT)/eslint
JS_LINTERS := eslint@9.39.1 @eslint/js@9.39.1 globals@16.5.0

$(ESLINT)/installed: tests/lint.mk
	npm install --prefix $(@D) --loglevel error --ignore-scripts --no-audit --no-fund $(JS_LINTERS)
	@touch $@

lint-js: $(ESLINT)/installed $(B)/report/page.js
	NODE_PATH=$(ESLINT)/node_modules $(ESLINT)/node_modules/.bin/eslint --max-warnings 0 \
		--config tests/eslint.config.js $(B)/report/page.js

# The analyzer's default of 225,000 nodes a function is where nearly all of the time would go.
TIDY_BUDGET := -Xclang -analyzer-config -Xclang max-nodes=5000
TIDY_FLAGS = $(if $(filter %.bpf.c,$<),$(BPF_FLAGS),$(ALL_CPPFLAGS) -Itests/unit)

tidy: $(patsubst %,$(LINT)/%.ok,$(filter %.c,$(FILES)))

# A file is checked again only when it, or a header that it includes, has changed.
$(LINT)/%.c.ok: %.c .clang-tidy
	@echo "  TIDY  $<"
	@mkdir -p $(@D)
	@clang-tidy --quiet $< -- $(TIDY_FLAGS) $(TIDY_BUDGET) -fno-caret-diagnostics
	@clang $(TIDY_FLAGS) -MM -MP -MT $@ -MF $(@:.ok=.d) $<
	@touch $@

-include $(wildcard $(patsubst %.c,$(LINT)/%.c.d,$(filter %.c,$(C_FILES))))
