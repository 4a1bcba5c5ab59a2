/* An input is a Parquet file. What reads is also written, and the copy must read. */
#include "tests/fuzz/fuzz.h"

static void check_copy(void)
{
    SCOPED_ANSWER copy = rig_ask((struct question){.path = "f.parquet/out.parquet"});
    if (copy.err.code)
        return;
    SCOPED_ANSWER expected = rig_ask((struct question){.path = "f.parquet/count"});
    rig_clear();
    rig_add("f.parquet", buffer_text(&copy.bytes), NULL);
    SCOPED_ANSWER rows = rig_ask((struct question){.path = "f.parquet/out.jsonl"});
    SCOPED_ANSWER got = rig_ask((struct question){.path = "f.parquet/count"});
    CHECK(!rows.err.code, "a copy: %s", rows.err.message);
    answers_check_same("a copy", &expected, &got);
}

static const char *const PATHS[] = {
    "f.parquet/head:3000/out.jsonl",
    "f.parquet/read:bad=skip/a>1/out.csv",
    "f.parquet/by:b/agg:max(a)/out.csv",
    "f.parquet/cols:s.x/schema",
};

/* A few bytes can state billions of rows, which are no fault but take long. */
static bool has_few_rows(void)
{
    SCOPED_ANSWER count = rig_ask((struct question){.path = "f.parquet/head:3000/count"});
    return count.bytes.size < sizeof "3000";
}

static void run(struct text input, unsigned variant)
{
    rig_add("f.parquet", input, NULL);
    if (!has_few_rows()) {
        struct answer start = rig_ask((struct question){.path = PATHS[0]});
        answer_free(&start);
        return;
    }
    SCOPED_ANSWER answer = rig_ask_all(PATHS[variant], WAY_TWIN);
    if (!answer.err.code && !variant)
        check_copy();
}

const struct target parquet_target = {"parquet", run, COUNT_OF(PATHS)};
