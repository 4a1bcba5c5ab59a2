/* libFuzzer's way in. FUZZ_TARGET names the target. */
#include "tests/fuzz/fuzz.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const char *data, size_t size)
{
    const char *name = getenv("FUZZ_TARGET");
    const struct target *const *target = TARGETS;
    while (*target && (!name || strcmp((*target)->name, name) != 0))
        target++;
    CHECK(*target, "set FUZZ_TARGET to the name of a folder in tests/fuzz/seeds");
    target_run(*target, (struct text){data, size}, false);
    return 0;
}
