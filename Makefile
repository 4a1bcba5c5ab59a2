# make               builds build/siftfs
# make demo          mounts the example data and shows a few queries
# make test          unit tests and tests on a real mount
# make test-asan     the same under ASan and UBSan
# make test-servers  tests against real database, Hadoop and Spark servers on loopback
# make test-arm      tests the NEON scanner under qemu-user
# make lint          format, lint and type checks
# make bench         times siftfs beside DuckDB, Polars and ClickHouse
# scripts/install.mk has install, uninstall and deb; tests/fuzz/rules.mk has fuzz and soak.

BUILD ?= build
CFLAGS ?= -O3 -g
PACKAGES := fuse3 libpcre2-8 libxxhash libxml-2.0 sqlite3 yajl jansson inih libisal libzstd liblzma liblz4 \
    libbrotlidec libarchive libpq libmariadb libcurl libcrypto krb5-gssapi
PYTHON := build/venv/bin/python

# A newer compiler's warning must not stop a user's build. CI sets WERROR=-Werror.
WARNINGS := -Wall -Wextra $(WERROR) -Wshadow -Wno-unused-parameter
LANGUAGE = -std=gnu11 -D_GNU_SOURCE -I. $(patsubst -I%,-isystem %,$(shell pkg-config --cflags $(PACKAGES)))
LIBRARIES = $(shell pkg-config --libs $(PACKAGES)) -lcsv -lavro -lsnappy -l:libstdc++.so.6 -lbz2 \
    -lunistring -lm -pthread
SANITIZE := -O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer

SOURCES := $(sort $(shell find engine formats fs -name '*.c'))
HEADERS := $(sort $(shell find engine formats fs -name '*.h'))
OBJECTS := $(SOURCES:%.c=$(BUILD)/%.o)
UNIT_SOURCES := $(wildcard tests/unit/*.c)
UNITS := $(UNIT_SOURCES:%.c=$(BUILD)/%)
C_FILES := $(SOURCES) $(HEADERS) $(wildcard tests/*/*.c tests/*/*.h)
CHECKSUM = -DSOURCE_CHECKSUM='"$(shell cat $(SOURCES) $(HEADERS) | sha256sum | cut -c1-16)"'

MAKEFLAGS += -j$(shell nproc) --no-print-directory
.PHONY: all programs demo test test-asan test-servers test-arm lint format bench clean
.SECONDARY:
.DELETE_ON_ERROR:

all: $(BUILD)/siftfs
programs: $(BUILD)/siftfs $(UNITS)

# A first link with every library shows what needs stubs, and what the package depends on.
$(BUILD)/siftfs: $(if $(filter x86_64-%,$(shell $(CC) -dumpmachine)),$(BUILD)/stubs.s)
$(BUILD)/siftfs $(BUILD)/without-stubs: $(OBJECTS)
	@echo "link $@"
	@$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ -Wl,--as-needed $(LIBRARIES)

$(BUILD)/stubs.s: $(BUILD)/without-stubs scripts/stubs
	@scripts/stubs $< >$@

$(BUILD)/tests/unit/%: $(BUILD)/tests/unit/%.o $(filter-out $(BUILD)/fs/%,$(OBJECTS))
	@echo "link $@"
	@$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBRARIES) -lcmocka

$(BUILD)/%.o: %.c Makefile
	@mkdir -p $(@D)
	@echo "cc $<"
	@$(CC) $(LANGUAGE) $(WARNINGS) $(CPPFLAGS) $(CFLAGS) -MMD -MP -c -o $@ $<

$(BUILD)/engine/base/version.o: CPPFLAGS += $(CHECKSUM)
$(BUILD)/engine/base/version.o: $(SOURCES) $(HEADERS)
$(BUILD)/engine/jobs/spark/session.o: engine/jobs/spark/driver.py

demo:
	@scripts/dependencies build
	@$(MAKE) all
	@scripts/demo $(BUILD)/siftfs

test:
	@scripts/dependencies test
	@$(MAKE) programs
	@scripts/test $(BUILD)

test-asan:
	@$(MAKE) test BUILD=build/sanitized CFLAGS='$(SANITIZE)'

test-servers:
	@scripts/dependencies servers
	@$(MAKE) all $(BUILD)/tests/faults/crash.so
	$(PYTHON) -m pytest -q -n 2 --dist loadgroup -o cache_dir=$(CURDIR)/build/pytest tests/servers

test-arm:
	@scripts/dependencies arm
	+scripts/test-arm

lint:
	@scripts/dependencies lint
	clang-format --dry-run --Werror $(C_FILES)
	printf '%s\n' $(filter %.c,$(C_FILES)) | xargs -P $$(nproc) -I FILE \
	    clang-tidy --quiet FILE -- $(LANGUAGE) -DSOURCE_CHECKSUM='""'
	shellcheck .ci/run $$(grep -ls '^#!.*sh$$' scripts/* docs/examples/*/*)
	$(PYTHON) -m ruff check --config tests/ruff.toml .
	$(PYTHON) -m ruff format --config tests/ruff.toml --check .
	MYPYPATH=tests/servers $(PYTHON) -m mypy --strict --ignore-missing-imports --cache-dir build/mypy \
	    tests/bench engine/jobs/spark/driver.py

format:
	clang-format -i $(C_FILES)
	$(PYTHON) -m ruff format --config tests/ruff.toml .

bench:
	@scripts/dependencies bench
	@$(MAKE) all
	PYTHONPATH=tests/servers $(PYTHON) tests/bench/bench.py $(BUILD)/siftfs $(BENCH)

clean:
	rm -rf build

include scripts/install.mk
include tests/fuzz/rules.mk
-include $(OBJECTS:.o=.d) $(UNITS:=.d)
