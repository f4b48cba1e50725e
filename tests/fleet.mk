.PHONY: bench-fleet

# ENTRIES=10000 and ROUNDS=1 shorten it.
bench-fleet: all
	@ENTRIES=$(or $(ENTRIES),60000) ROUNDS=$(or $(ROUNDS),3) PYTHONPATH=tests/e2e \
		$(PYTHON) -B tests/bench/fleet_bench.py
