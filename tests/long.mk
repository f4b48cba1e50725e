# The checks that take too long for CI, or need more than it has.

# Kills of the sensor and of Redis.

.PHONY: test-faults

# KILLS, ALERTS and SEED change it.
test-faults: all
	@FAULT_KILLS=$(or $(KILLS),100) FAULT_ALERTS=$(or $(ALERTS),100000) FAULT_SEED=$(or $(SEED),1) \
		STRAYFLOW=$(B)/strayflow $(PYTEST) -q -rP --show-capture=stdout \
		tests/e2e/output/test_delivery.py -k random_kills

.PHONY: test-no-memory

# Every allocation in turn, where `make test` takes a sample.
test-no-memory:
	@STARVE_ALL=1 $(MAKE) $(SUBMAKE_FLAGS) SANITIZE=1 test-e2e PYTEST_FLAGS='-k test_no_memory'

# ThreadSanitizer, on the tests of all that has threads.

.PHONY: test-tsan

# Not test_privilege.py: the sanitizer's own thread keeps its capabilities.
TSAN_TESTS ?= delivery follow forward jobs main_job operations output record redis syslog tail
TSAN_FILES = $(foreach name,$(TSAN_TESTS),$(call find_files,tests/e2e,test_$(name)*.py))
# It sends faster than so slow a build can capture.
TSAN_LEFT_OUT := --deselect tests/e2e/source/capture/test_record.py::test_rotation_keeps_the_cap

test-tsan:
	@$(ENSURE_PACKAGES) $(TEST_PACKAGES)
	@$(MAKE) $(SUBMAKE_FLAGS) B=build/tsan MODE_FLAGS='-O1 -fsanitize=thread' test-e2e \
		PYTEST_FLAGS='$(TSAN_FILES) $(TSAN_LEFT_OUT) $(PYTEST_FLAGS)'

# The soak. It needs root. MINUTES=60 lengthens it.

.PHONY: soak

soak:
	@$(ENSURE_PACKAGES) python3 python3-prometheus-client iproute2 redis-server
	@$(MAKE) $(SUBMAKE_FLAGS) all
	@PYTHONPATH=tests/e2e $(PYTHON) -B tests/soak/soak.py $(B)/strayflow $(or $(MINUTES),20)

# `make test-vm`: the package on Debian's own kernel, under systemd, in QEMU.

VM_PACKAGES := busybox-static cpio debootstrap e2fsprogs kmod qemu-system-x86

.PHONY: test-vm

test-vm:
	@$(ENSURE_PACKAGES) $(DEB_PACKAGES) $(VM_PACKAGES)
	@$(MAKE) $(SUBMAKE_FLAGS) SANITIZE=0 deb-only
	@tests/vm/run.sh build/vm build/deb/strayflow_*.deb $(PYTEST_FLAGS)

# Checks the output against the schemas as their makers publish them, on npm and on PyPI. It needs
# npm, pip and zstd. SCHEMA_INPUTS='a.log b.pcap' adds to the demo's capture.

SCHEMAS = $(B)/schemas
OCSF_SOURCE := ocsf_schema_compiler-1.1.1

.PHONY: check-schemas

check-schemas: all $(B)/demo.pcapng $(SCHEMAS)/ecs.json $(SCHEMAS)/ocsf.json
	$(PYTHON) -B tests/schemas/check_schemas.py --strayflow $(B)/strayflow \
		--ecs $(SCHEMAS)/ecs.json --ocsf $(SCHEMAS)/ocsf.json $(B)/demo.pcapng $(SCHEMA_INPUTS)

$(SCHEMAS)/ecs.json:
	@mkdir -p $(@D)
	cd $(@D) && tar xzf "$$(npm pack --silent @elastic/ecs@9.4.0)" package/generated/ecs_flat.js
	node -p 'JSON.stringify(require("$(abspath $(@D))/package/generated/ecs_flat.js").EcsFlat)' >$@

$(SCHEMAS)/ocsf.json:
	@mkdir -p $(@D)
	$(PYTHON) -m pip download --quiet --no-deps --ignore-requires-python --dest $(@D) \
		--no-binary ocsf-schema-compiler $(subst -,==,$(OCSF_SOURCE))
	tar xzOf $(@D)/$(OCSF_SOURCE).tar.gz \
		$(OCSF_SOURCE)/tests/compiled-baselines/schema-v1.6.0.json.zst | zstd -qd >$@
