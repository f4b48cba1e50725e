# The delivery's long test and its benchmark. Neither is part of CI.

.PHONY: test-faults

# KILLS, ALERTS and SEED change it.
test-faults: all
	@FAULT_KILLS=$(or $(KILLS),100) FAULT_ALERTS=$(or $(ALERTS),100000) FAULT_SEED=$(or $(SEED),1) \
		STRAYFLOW=$(B)/strayflow $(PYTHON) -m pytest -q -rP --show-capture=stdout \
		tests/e2e/output/test_delivery.py -k random_kills

# ALERTS=20000 and ROUNDS=1 shorten it.
bench-feed: all
	@ALERTS=$(or $(ALERTS),200000) ROUNDS=$(or $(ROUNDS),3) PYTHONPATH=tests/e2e \
		$(PYTHON) -B tests/bench/feed_bench.py
