# ThreadSanitizer, on the tests of all that has threads. A third build is too dear for CI.

.PHONY: test-tsan

# Not test_privilege.py: the sanitizer's own thread keeps its capabilities.
TSAN_TESTS ?= delivery follow forward jobs main_job operations output record redis syslog tail
# It sends faster than so slow a build can capture.
TSAN_LEFT_OUT := --deselect tests/e2e/source/capture/test_record.py::test_rotation_keeps_the_cap

test-tsan:
	@$(ENSURE_PACKAGES) $(TEST_PACKAGES)
	@$(MAKE) $(SUBMAKE_FLAGS) B=build/tsan MODE_FLAGS='-O1 -fsanitize=thread' test-e2e \
		PYTEST_FLAGS='$(wildcard $(TSAN_TESTS:%=tests/e2e/test_%*.py)) $(TSAN_LEFT_OUT) $(PYTEST_FLAGS)'
