# make fuzz    runs libFuzzer on each parser; FUZZ picks the targets, FUZZ_SECONDS the time of each
# make soak    runs 64 clients for SOAK_SECONDS, and then each load; also under ThreadSanitizer

FUZZ ?= $(notdir $(wildcard tests/fuzz/seeds/*))
FUZZ_SECONDS ?= 300
FUZZ_CC ?= clang
SOAK_SECONDS ?= 60

# clang's pointer-overflow check objects to NULL + 0, which every empty buffer does.
FUZZ_FLAGS := -O1 -gline-tables-only -fsanitize=fuzzer-no-link,address,undefined \
    -fno-sanitize=pointer-overflow -fno-sanitize-recover=all -fno-omit-frame-pointer \
    -Wno-missing-field-initializers -Wno-bitwise-instead-of-logical
FUZZ_OBJECTS := $(patsubst %.c,$(BUILD)/%.o,$(filter-out %_main.c,$(wildcard tests/fuzz/*.c))) \
    $(filter-out $(BUILD)/fs/%,$(OBJECTS))
FUZZ_WRAPS := $(patsubst %,-Xlinker --wrap=%,pool_submit pool_wait index_choose fast_scan_choose flat_take)

.PHONY: fuzz soak
programs: $(BUILD)/tests/fuzz/replay $(patsubst %.c,$(BUILD)/%.so,$(wildcard tests/faults/*.c))

# Without CFLAGS: they run before a sanitizer has started.
$(BUILD)/tests/faults/%.so: tests/faults/%.c
	@mkdir -p $(@D)
	@echo "cc $<"
	@$(CC) $(LANGUAGE) $(WARNINGS) -O2 -g -fno-omit-frame-pointer -shared -fPIC -o $@ $<

$(BUILD)/tests/fuzz/libfuzzer: LDFLAGS += -fsanitize=fuzzer
$(BUILD)/tests/fuzz/libfuzzer $(BUILD)/tests/fuzz/replay: %: %_main.o $(FUZZ_OBJECTS)
	@echo "link $@"
	@$(CC) $(CFLAGS) $(LDFLAGS) $(FUZZ_WRAPS) -o $@ $^ $(LIBRARIES)

fuzz:
	@scripts/dependencies fuzz
	@$(MAKE) build/fuzz/tests/fuzz/libfuzzer BUILD=build/fuzz CC='$(FUZZ_CC)' CFLAGS='$(FUZZ_FLAGS)'
	@set -e; for target in $(FUZZ); do \
	    echo "== $$target"; \
	    mkdir -p build/fuzz/corpus/$$target; \
	    FUZZ_TARGET=$$target build/fuzz/tests/fuzz/libfuzzer -max_total_time=$(FUZZ_SECONDS) \
	        -max_len=$$([ $$target = tar ] && echo 4096 || echo 1024) \
	        -timeout=20 -malloc_limit_mb=4096 -dict=tests/fuzz/words.dict \
	        -artifact_prefix=build/fuzz/$$target- \
	        build/fuzz/corpus/$$target tests/fuzz/seeds/$$target; \
	done

soak:
	@scripts/dependencies test
	@$(MAKE) all
	@$(MAKE) all BUILD=build/threads CFLAGS='-O1 -g -fsanitize=thread'
	SIFTFS=$(CURDIR)/build/siftfs $(PYTHON) tests/soak.py $(SOAK_SECONDS)
	SIFTFS=$(CURDIR)/build/siftfs $(PYTHON) tests/load_report.py build
	SIFTFS=$(CURDIR)/build/threads/siftfs $(PYTHON) tests/soak.py $(SOAK_SECONDS)
	SIFTFS=$(CURDIR)/build/threads/siftfs $(PYTHON) tests/load_report.py build --brief

-include $(wildcard $(BUILD)/tests/fuzz/*.d)
