/* An input is a job file. It means the same as Windows would save it, and its order is sound. */
#include "engine/jobs/spec/spec.h"
#include "tests/fuzz/fuzz.h"

static void check_order(const struct job_spec *spec)
{
    bool placed[LIMIT_STAGES] = {0};
    for (uint32_t at = 0; at < spec->count; at++) {
        const struct stage_spec *stage = &spec->stages[spec->order[at]];
        for (const struct need *need = stage->needs; need; need = need->next)
            for (uint32_t i = 0; i < need->count; i++)
                CHECK(placed[need->stages[i]], "%s runs before %s", stage->name, need->names);
        CHECK(!placed[spec->order[at]], "%s runs twice", stage->name);
        placed[spec->order[at]] = true;
    }
}

static struct answer read_job(struct text text)
{
    static struct source shop = {.name = "shop", .writable = true, .holds_tables = true};
    static struct source lake = {.name = "lake", .writable = true};
    struct catalog catalog = *rig_catalog();
    shop.store = lake.store = catalog.store;
    catalog.sources = (struct source *[]){&shop, &lake, NULL};
    struct answer answer = {0};
    SCOPED_JOB_SPEC spec = {0};
    if (spec_parse(&catalog, "job", text, (struct bindings){0}, &spec, &answer.err) < 0 ||
        spec_link(&catalog, "fuzz", &spec, &answer.err) < 0) {
        CHECK(answer.err.code && !strncmp(answer.err.message, "job", 3), "%s", answer.err.message);
        return answer;
    }
    check_order(&spec);
    for (uint32_t at = 0; at < spec.count; at++) {
        const struct stage_spec *stage = &spec.stages[spec.order[at]];
        for (size_t key = 0; key < KEY_COUNT; key++)
            if (stage->values[key])
                buffer_printf(&answer.bytes, "%u: %s.%s = %s\n", stage->lines[key], stage->name,
                              STAGE_KEYS[key], stage->values[key]);
    }
    return answer;
}

static void run(struct text input, unsigned variant)
{
    rig_add("t.csv", text_of("a,b\n1,2\n"), NULL);
    SCOPED_BUFFER saved = {0};
    buffer_printf(&saved, "%s", *input.data == '\xef' ? "" : "\xef\xbb\xbf");
    for (size_t at = 0; at < input.size; at++) {
        if (input.data[at] == '\n' && (!at || input.data[at - 1] != '\r'))
            buffer_append_byte(&saved, '\r');
        buffer_append_byte(&saved, input.data[at]);
    }
    buffer_append_byte(&saved, '\0');
    SCOPED_ANSWER plain = read_job(input);
    SCOPED_ANSWER windows = read_job((struct text){saved.data, saved.size - 1});
    answers_check_same("job", &plain, &windows);
}

const struct target job_target = {"job", run, 1};
