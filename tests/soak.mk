# The soak. It needs root, and is no part of CI. MINUTES=60 lengthens it.

.PHONY: soak

soak:
	@$(ENSURE_PACKAGES) python3 python3-prometheus-client iproute2 redis-server
	@$(MAKE) $(SUBMAKE_FLAGS) all
	@PYTHONPATH=tests/e2e $(PYTHON) -B tests/soak/soak.py $(B)/strayflow $(or $(MINUTES),20)
