#include "tests/fuzz/fuzz.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

const struct target *const TARGETS[] = {
    &query_target, &csv_target,   &json_target,   &xml_target,     &avro_target,
    &job_target,   &cache_target, &layout_target, &log_target,     &xlsx_target,
    &zip_target,   &tar_target,   &codec_target,  &parquet_target, NULL};

void target_run(const struct target *target, struct text input, bool every_variant)
{
    char *copy = calloc(1, input.size + 1);
    CHECK(copy, "out of memory");
    if (input.size)
        memcpy(copy, input.data, input.size);
    unsigned picked = XXH3_64bits(copy, input.size) % target->variants;
    for (unsigned each = 0; each < target->variants; each++) {
        rig_clear();
        if (every_variant || each == picked)
            target->run((struct text){copy, input.size}, each);
    }
    free(copy);
}

void check_failed(const char *condition, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fprintf(stderr, "check failed: %s\n", condition);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
    abort();
}
