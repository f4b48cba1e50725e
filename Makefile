# Strayflow. `make` builds build/strayflow and installs nothing.
# `make demo`, `make test` and `make lint` first install the Debian packages that they lack.

MAKEFLAGS += --no-builtin-rules

VERSION := 0.1.0
PREFIX ?= /usr/local
CFLAGS ?= -O2 -g
PKG_CONFIG ?= pkg-config
WERROR ?= -Werror
PYTHON ?= /usr/bin/python3
JOBS ?= $(shell nproc)

LIBRARIES := libpcap libndpi hiredis yaml-0.1 libbpf libelf libpcre2-8 libssl libcrypto zlib libzstd \
	libbrotlidec libnghttp2 expat libcurl libseccomp

ifeq ($(SANITIZE),1)
B := build/asan
MODE_FLAGS := -O1 -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
else
B := build
# Fortification needs the optimiser, and a packager's own choice of level wins.
FORTIFY := $(if $(filter -O -O1 -O2 -O3 -Os -Og,$(CFLAGS)),-U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=3)
MODE_FLAGS := $(if $(findstring _FORTIFY_SOURCE,$(CFLAGS) $(CPPFLAGS)),,$(FORTIFY))
endif

WARNINGS := -Wall -Wextra -Wshadow -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes -Wvla $(WERROR)
CF_PROTECTION := $(if $(findstring x86_64,$(shell $(CC) -dumpmachine 2>/dev/null)),-fcf-protection)
HARDENING := -fPIE -fstack-protector-strong -fstack-clash-protection $(CF_PROTECTION)
LIBRARY_CFLAGS := $(patsubst -I%,-isystem %,$(shell $(PKG_CONFIG) --cflags $(LIBRARIES) 2>/dev/null))
# libcurl is loaded on demand: see sensor/output/sink/libcurl.h.
LIBRARY_LIBS := $(shell $(PKG_CONFIG) --libs $(filter-out libcurl,$(LIBRARIES)) 2>/dev/null)
ALL_CPPFLAGS = -std=c11 -D_GNU_SOURCE -DSTRAYFLOW_VERSION='"$(VERSION)"' -Isensor -Isigma/include \
	$(LIBRARY_CFLAGS) $(CPPFLAGS)
ALL_CFLAGS = -pthread $(WARNINGS) $(HARDENING) $(CFLAGS) $(MODE_FLAGS)
ALL_LDFLAGS = -pie -Wl,-z,relro,-z,now,-z,noexecstack,--as-needed $(LDFLAGS)

objects = $(patsubst %.c,$(B)/obj/%.o,$(1))
MAIN := sensor/cmd/main.c
SENSOR := $(filter-out $(MAIN),$(sort $(shell find sensor -name '*.c' ! -name '*.bpf.c')))
SIGMA := $(wildcard sigma/src/*.c)
UNIT_TESTS := $(sort $(shell find tests/unit -name '*_test.c'))
UNIT_SUPPORT := $(wildcard tests/unit/support/*.c)
SOURCES := $(wildcard $(MAIN)) $(SENSOR) $(SIGMA) $(UNIT_TESTS) $(UNIT_SUPPORT)
ARCHIVES := $(B)/libsensor.a $(B)/libsigma.a

.PHONY: all clean libraries
.DELETE_ON_ERROR:
.SECONDARY:

all: $(B)/strayflow

$(B)/strayflow: $(call objects,$(MAIN)) $(ARCHIVES)
	@echo "  LINK  $@"
	@$(CC) $(ALL_CFLAGS) $(ALL_LDFLAGS) -o $@ $^ $(LIBRARY_LIBS) -lm $(LDLIBS)

$(B)/libsensor.a: $(call objects,$(SENSOR))
$(B)/libsigma.a: $(call objects,$(SIGMA))
$(B)/libsupport.a: $(call objects,$(UNIT_SUPPORT))
$(B)/%.a:
	@mkdir -p $(@D)
	@rm -f $@
	@$(AR) qcs $@ $^

$(B)/obj/%.o: %.c | libraries
	@echo "  CC    $<"
	@mkdir -p $(@D)
	@$(CC) $(ALL_CPPFLAGS) $(ALL_CFLAGS) -MMD -MP -c -o $@ $<

# Each eBPF object is compiled for no particular kernel or processor, and is embedded in the file
# that loads it. The kernel's headers include <asm/types.h>, which Debian keeps apart by processor.
BPF_CC ?= clang
BPF_FLAGS = -target bpf -mcpu=v3 -std=gnu11 -O2 -g -ffile-prefix-map=$(CURDIR)=. -Wall $(WERROR) \
	-Isensor $(LIBRARY_CFLAGS) -idirafter /usr/include/$(shell $(CC) -print-multiarch)

$(B)/bpf/%.bpf.o: sensor/kernel/bpf/%.bpf.c $(wildcard sensor/kernel/bpf/*.h) | libraries
	@echo "  BPF   $<"
	@mkdir -p $(@D)
	@$(BPF_CC) $(BPF_FLAGS) -c -o $@ $<

$(B)/obj/sensor/kernel/hooks.o: $(B)/bpf/hooks.bpf.o
$(B)/obj/sensor/kernel/agent_hooks.o: $(B)/bpf/agent.bpf.o
$(B)/obj/sensor/kernel/gate.o: $(B)/bpf/gate.bpf.o
$(B)/obj/sensor/kernel/hold_hooks.o: $(B)/bpf/hold.bpf.o
$(B)/obj/sensor/kernel/frames_hooks.o: $(B)/bpf/frames.bpf.o
$(B)/obj/sensor/kernel/tap.o: $(B)/bpf/tap.bpf.o
$(B)/obj/sensor/kernel/tls_hooks.o: $(B)/bpf/tls.bpf.o
$(B)/obj/sensor/kernel/%.o: ALL_CFLAGS += -Wa,-I$(B)/bpf

# The report's page is embedded too. Its scripts are joined, each after those that it uses.
PAGE := sensor/cmd/report/page
PAGE_SCRIPTS := $(patsubst %,$(PAGE)/%.js,dom data facts story steps picture timeline incident main)

$(B)/report/page.js: $(PAGE_SCRIPTS)
	@mkdir -p $(@D)
	@cat $^ >$@

$(B)/obj/sensor/cmd/report/report_page.o: $(B)/report/page.js $(wildcard $(PAGE)/page.*)
$(B)/obj/sensor/cmd/report/report_page.o: ALL_CFLAGS += -Wa,-I$(PAGE) -Wa,-I$(B)/report

$(B)/obj/tests/%.o: ALL_CPPFLAGS += -Itests/unit

$(B)/tests/%: $(B)/obj/tests/unit/%.o $(B)/libsupport.a $(ARCHIVES)
	@mkdir -p $(@D)
	@$(CC) $(ALL_CFLAGS) $(ALL_LDFLAGS) -o $@ $^ $(LIBRARY_LIBS) -lcmocka -ljson-c -lm $(LDLIBS)

libraries:
	@$(PKG_CONFIG) --print-errors --exists $(LIBRARIES) || \
		{ echo "A library is missing. On Debian, 'make packages' installs them all." >&2; exit 1; }

clean:
	rm -rf build sigma/build

-include $(wildcard $(patsubst %.o,%.d,$(call objects,$(SOURCES))))
include $(wildcard deploy/*.mk tests/*.mk)
