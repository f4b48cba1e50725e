# Set-up, the demo and installation.

# Debian's packages: for `make`, and what the demo, the tests and the linters need besides.
BUILD_PACKAGES := gcc libc6-dev clang pkgconf libbpf-dev libbrotli-dev libcurl4-openssl-dev libelf-dev \
	libexpat1-dev libhiredis-dev libndpi-dev libnghttp2-dev libpcap0.8-dev libpcre2-dev \
	libseccomp-dev libssl-dev libyaml-dev libzstd-dev zlib1g-dev python3
DEMO_PACKAGES := python3 iproute2 openssl
VENV_PACKAGES := python3-venv ca-certificates
TEST_PACKAGES := strace libcmocka-dev libjson-c-dev python3-pytest python3-pytest-xdist python3-requests python3-cryptography python3-hpack openssl util-linux \
	libfaketime python3-prometheus-client \
	redis-server rsyslog rsyslog-openssl iproute2 nftables curl wget nghttp2-server tzdata zstd tshark \
	haproxy nginx squid chromium chromium-driver python3-selenium \
	debhelper dpkg-dev git lintian logrotate man-db systemd zsh $(VENV_PACKAGES)
TEST_PACKAGES += $(if $(shell command -v node),,nodejs) $(if $(shell command -v runc),,runc)
LINT_PACKAGES := libcmocka-dev libjson-c-dev clang-format clang-tidy shellcheck $(VENV_PACKAGES)
# Other builds of Node.js bring their own npm, and conflict with Debian's.
LINT_PACKAGES += $(if $(shell command -v npm),,npm)

# A make asks pkg-config as it starts, so whatever follows ENSURE_PACKAGES runs in a new one.
ENSURE_PACKAGES := deploy/ensure-packages.sh $(BUILD_PACKAGES)
SUBMAKE_FLAGS = --no-print-directory $(if $(filter -j%,$(MAKEFLAGS)),,-j$(JOBS))

.PHONY: packages demo demo-picture

packages:
	@$(ENSURE_PACKAGES)

$(B)/demo.pcapng: $(wildcard tests/e2e/support/*.py)
	@mkdir -p $(@D)
	@PYTHONPATH=tests/e2e $(PYTHON) -B -m support.attack $@

demo:
	@$(ENSURE_PACKAGES) $(DEMO_PACKAGES)
	@$(MAKE) $(SUBMAKE_FLAGS) all $(B)/demo.pcapng
	$(B)/strayflow replay -f text $(B)/demo.pcapng
	@$(MAKE) $(SUBMAKE_FLAGS) -s $(B)/demo.html
	@echo
	@STRAYFLOW=$(B)/strayflow PYTHONPATH=tests/e2e $(PYTHON) -B -m support.https_demo
	@echo
	@echo "The replayed attack as an incident report. Open it in a browser:"
	@echo "  file://$(abspath $(B)/demo.html)"

$(B)/demo.html: $(B)/strayflow $(B)/demo.pcapng
	@$(B)/strayflow replay -f ecs $(B)/demo.pcapng >$(B)/demo.ndjson 2>$(B)/demo.log \
		|| { cat $(B)/demo.log >&2; exit 1; }
	@$(B)/strayflow report $(B)/demo.ndjson -o $@

# The README's picture of that page. Chromium has no sandbox for root.
demo-picture:
	@$(ENSURE_PACKAGES) $(DEMO_PACKAGES) chromium fonts-inter fonts-dejavu-core pngquant
	@$(MAKE) $(SUBMAKE_FLAGS) $(B)/demo.html
	chromium --headless $$([ "$$(id -u)" != 0 ] || echo --no-sandbox) --hide-scrollbars \
		--user-data-dir=$(B)/chromium --host-resolver-rules='MAP * ~NOTFOUND' --no-proxy-server \
		--window-size=1320,1022 --screenshot=$(B)/demo.png file://$(abspath $(B)/demo.html)
	pngquant --force --strip --nofs --output docs/outputs/report.png 128 $(B)/demo.png

# `make install`, `make uninstall` and `make deb`.

# Under any other prefix nothing is written outside it, so that installing needs no root.
SYSTEM_WIDE = $(filter /usr /usr/local,$(PREFIX))
SYSCONFDIR ?= $(if $(SYSTEM_WIDE),/etc,$(PREFIX)/etc)
# The last commit's time, so that two builds of one commit are alike.
SOURCE_DATE_EPOCH ?= $(shell git log -1 --format=%ct 2>/dev/null || date +%s)
MANUAL := $(B)/manual
INSTALL := DESTDIR="$(DESTDIR)" PREFIX="$(PREFIX)" SYSCONFDIR="$(SYSCONFDIR)" deploy/install.sh
DEB_PACKAGES := debhelper dpkg-dev

.PHONY: install uninstall deb deb-only

$(MANUAL)/strayflow.1: $(B)/strayflow $(wildcard deploy/manual/*.py)
	@echo "  MAN   $(@D)"
	@rm -rf $(@D) && mkdir -p $(@D)
	@$(PYTHON) -B deploy/manual/generate.py $< $(@D) $$(date -u -d @$(SOURCE_DATE_EPOCH) +%F)

install: $(B)/strayflow $(MANUAL)/strayflow.1
	@$(INSTALL) install $(B)

uninstall:
	@$(INSTALL) uninstall

deb:
	@$(ENSURE_PACKAGES) $(DEB_PACKAGES)
	@$(MAKE) $(SUBMAKE_FLAGS) deb-only

DEB_DIR ?= $(B)/deb

deb-only: $(B)/strayflow $(MANUAL)/strayflow.1
	@SOURCE_DATE_EPOCH=$(SOURCE_DATE_EPOCH) deploy/debian/build.sh $(VERSION) $(B) "$(DEB_DIR)"
