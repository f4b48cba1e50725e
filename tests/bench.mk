# Benchmarks, each beside its peer. They are no part of CI.

BENCH_PACKAGES := python3 time jq libjson-c-dev iproute2 openssl redis-server
BENCHES := bench-sigma bench-logs bench-packets bench-flood bench-live bench-feed bench-fleet

.PHONY: bench bench-report $(BENCHES)

bench:
	@$(ENSURE_PACKAGES) $(BENCH_PACKAGES)
	@$(MAKE) $(SUBMAKE_FLAGS) all
	@$(MAKE) --no-print-directory -j1 $(BENCHES)

build/bench/json_c_parse: tests/bench/json_c_parse.c
	@mkdir -p $(@D)
	@$(CC) -O2 $(WARNINGS) -o $@ $< -ljson-c

bench-sigma: all build/bench/json_c_parse
	@$(PYTHON) -B tests/bench/sigma_bench.py

# LOG_LINES=20000 shortens it.
bench-logs: all
	@ROUNDS=$(or $(ROUNDS),3) $(PYTHON) -B tests/bench/log_bench.py

# FLOWS=2800 and ROUNDS=1 shorten it.
bench-packets: all
	@PYTHONPATH=tests/e2e $(PYTHON) -B tests/bench/packet_bench.py

bench-flood: all
	@$(PYTHON) -B tests/bench/flood_bench.py

build/bench/%_load: tests/bench/%_load.c tests/bench/load.h
	@mkdir -p $(@D)
	@$(CC) -O2 -D_GNU_SOURCE $(WARNINGS) -o $@ $< -Wl,--as-needed -lssl -lcrypto

# Needs root. SECONDS=3 shortens each run, and RUNS='idle connects' chooses among them.
bench-live: all $(patsubst %,build/bench/%_load,http tls connect)
	@PYTHONPATH=tests/e2e $(PYTHON) -B tests/bench/live_bench.py $(SECONDS)

# ALERTS=20000 and ROUNDS=1 shorten it.
bench-feed: all
	@ALERTS=$(or $(ALERTS),200000) ROUNDS=$(or $(ROUNDS),3) PYTHONPATH=tests/e2e \
		$(PYTHON) -B tests/bench/feed_bench.py

# ENTRIES=10000 and ROUNDS=1 shorten it.
bench-fleet: all
	@ENTRIES=$(or $(ENTRIES),60000) ROUNDS=$(or $(ROUNDS),3) PYTHONPATH=tests/e2e \
		$(PYTHON) -B tests/bench/fleet_bench.py

bench-report: $(B)/strayflow
	REPORT_ALERTS=100000 STRAYFLOW=$< $(PYTEST) -q -s tests/browser -k many_alerts
