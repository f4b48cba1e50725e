# The product with allocations that fail on request, for tests/e2e/project/test_no_memory.py.

.PHONY: test-no-memory

STARVED_CALLS := malloc calloc realloc reallocarray aligned_alloc strdup strndup

$(B)/strayflow-starved: $(call objects,$(MAIN) tests/starve/starve.c) $(ARCHIVES)
	@$(CC) $(ALL_CFLAGS) $(ALL_LDFLAGS) $(STARVED_CALLS:%=-Wl,--wrap=%) -o $@ $^ \
		$(LIBRARY_LIBS) -lm $(LDLIBS)

test-e2e: $(B)/strayflow-starved

# Every allocation in turn, where `make test` takes a sample.
test-no-memory:
	@STARVE_ALL=1 $(MAKE) $(SUBMAKE_FLAGS) SANITIZE=1 test-e2e PYTEST_FLAGS='-k test_no_memory'
