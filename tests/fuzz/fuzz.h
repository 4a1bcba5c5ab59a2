/* The fuzz targets, and the engine over files in memory that they share. A failed check aborts. */
#pragma once

#include "engine/run/request.h"

struct target {
    const char *name;
    /* `variant` picks among the target's queries. The input is followed by a NUL. */
    void (*run)(struct text input, unsigned variant);
    unsigned variants;
};

extern const struct target query_target, csv_target, json_target, xml_target, avro_target,
    job_target, cache_target, layout_target, log_target, xlsx_target, zip_target, tar_target,
    codec_target, parquet_target;
extern const struct target *const TARGETS[]; /* ends with NULL */

/* Runs every variant, or else the one that a hash of the input picks. */
void target_run(const struct target *target, struct text input, bool every_variant);

#define CHECK(condition, ...) ((condition) ? (void)0 : check_failed(#condition, __VA_ARGS__))
PRINTF_LIKE(2) _Noreturn void check_failed(const char *condition, const char *format, ...);

/* The input folder. */
void rig_clear(void);
/* Borrows both. Without a format, the name tells. */
void rig_add(const char *name, struct text bytes, const struct format *format);
const struct catalog *rig_catalog(void);
/* A private folder that is removed at exit. */
const char *rig_scratch(void);

enum way {
    WAY_USUAL,   /* vector code, and one task */
    WAY_SPLIT,   /* vector code, with tasks and blocks of a few bytes, spilling what it holds */
    WAY_TWIN,    /* portable code, with other splits */
    WAY_LIBRARY, /* no fast path: libcsv, yajl or libxml2 sees every record */
};

struct answer {
    struct buffer bytes;
    struct error err;
};

#define SCOPED_ANSWER __attribute__((cleanup(answer_free))) struct answer

struct question {
    const char *path; /* with its leaf, unless there is a sink */
    enum way way;
    const struct sink_type *sink;
    struct disk_cache *disk_cache;
};

struct answer rig_ask(struct question question);
void answer_free(struct answer *answer);
/* Both hold the same bytes, or both failed. */
void answers_check_same(const char *path, const struct answer *expected, const struct answer *got);
/* Asks in every way up to `last`, and checks that they agree. */
struct answer rig_ask_all(const char *path, enum way last);
