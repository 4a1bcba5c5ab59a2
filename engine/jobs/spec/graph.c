/* Which stages need which, and an order that runs each after those. */
#include "engine/jobs/spec/spec.h"
#include "engine/jobs/storage/disk.h"

struct linker {
    const struct catalog *catalog;
    struct job_spec *spec;
    struct stage_spec *stage;
    enum stage_key key;
    bool is_implying;   /* in the second pass, which orders reads after writes */
    const char *prefix; /* that the parser gives this job's stages */
    struct error *err;
};

static int add_need(struct linker *linker, struct text names)
{
    struct arena *arena = &linker->spec->arena;
    struct need *need = ARENA_NEW(arena, struct need, 1);
    uint32_t *stages = ARENA_NEW(arena, uint32_t, names.size / 2 + 1);
    const char *copy = arena_copy(arena, names);
    if (!need || !stages || !copy)
        return error_no_memory(linker->err);
    *need = (struct need){linker->stage->needs, copy, linker->key, 0, stages};
    linker->stage->needs = need;
    for (const char *at = copy, *end = NULL; !end || *end; at = end + 1) {
        struct text name = text_between(at, end = strchrnul(at, ','));
        const struct stage_spec *found = spec_find(linker->spec, name);
        if (!found)
            return error_set(linker->err, EINVAL, "no stage \"%s\"", excerpt_of(name).text);
        stages[need->count++] = (uint32_t)(found - linker->spec->stages);
    }
    return 0;
}

void spec_mark_needed(const struct job_spec *spec, const struct stage_spec *stage, bool *wanted)
{
    if (wanted[stage - spec->stages])
        return;
    wanted[stage - spec->stages] = true;
    for (const struct need *need = stage->needs; need; need = need->next)
        for (uint32_t i = 0; i < need->count; i++)
            spec_mark_needed(spec, &spec->stages[need->stages[i]], wanted);
}

/* A load that comes earlier in the file is waited for by the stages that read what it writes. */
static int imply_needs(struct linker *linker, const char *source)
{
    const struct job_spec *spec = linker->spec;
    struct linker implied = *linker;
    implied.key = KEY_AFTER;
    for (const struct stage_spec *load = spec->stages; load < linker->stage; load++) {
        if ((!load->values[KEY_NEW] && !load->values[KEY_PARTITION]) ||
            !paths_overlap(source, load->values[KEY_INTO]))
            continue;
        bool is_needed[LIMIT_STAGES] = {0};
        spec_mark_needed(spec, load, is_needed);
        if (!is_needed[linker->stage - spec->stages] && add_need(&implied, text_of(load->name)) < 0)
            return error_status(linker->err);
    }
    return 0;
}

static int link_query(struct linker *linker, const struct query *query)
{
    for (const struct step *step = query->steps; step; step = step->next)
        if (step->side && link_query(linker, step->side) < 0)
            return error_status(linker->err);
    size_t skipped = strlen(linker->prefix);
    if (linker->is_implying)
        return imply_needs(linker, query->source);
    if (strncmp(query->source, linker->prefix, skipped) != 0)
        return 0;
    struct text names = {query->source + skipped, strcspn(query->source + skipped, "/")};
    bool is_own_check = (linker->key == KEY_FAIL_IF || linker->key == KEY_FAIL_UNLESS) &&
                        text_is(names, linker->stage->name);
    return name_is_stage(names) && !is_own_check ? add_need(linker, names) : 0;
}

/* An upsert leaves one row for each key anyway, so there a step may pick among a key's rows. */
static int check_steps_for_new(const struct stage_spec *stage, const struct query *query,
                               struct error *err)
{
    for (const struct step *step = query->steps; step; step = step->next) {
        bool picks_by_key = step->kind == STEP_DISTINCT || (step->kind == STEP_HEAD && step->items);
        if (!step_goes_by_row(step) && step->kind != STEP_SORT &&
            !(picks_by_key && stage->order.mode == WRITE_UPSERT))
            return error_set(err, EINVAL,
                             "%s does not go row by row, and with new it would see just one run's "
                             "rows; put it in a later stage that reads %s",
                             excerpt_of(text_of(step->text)).text, stage->values[KEY_INTO]);
    }
    return 0;
}

static int link_path(struct linker *linker, const char *path)
{
    struct query_tree tree = {.stage_prefix = linker->prefix,
                              .parameters = linker->stage->parameters,
                              .trusts_names = true};
    int status = query_parse(linker->catalog, path, &tree, linker->err);
    if (status == 0 && linker->key == KEY_QUERY && linker->stage->values[KEY_NEW])
        status = check_steps_for_new(linker->stage, tree.root, linker->err);
    if (status == 0)
        status = link_query(linker, tree.root);
    query_tree_free(&tree);
    return status;
}

/* Names with commas or spaces between. As in a query, @a,b stands for whichever of them ran. */
static int link_after(struct linker *linker, const char *list)
{
    while (*(list += strspn(list, ", \t"))) {
        bool is_choice = *list == '@';
        struct text names = {list + is_choice,
                             strcspn(list + is_choice, is_choice ? " \t@" : ", \t")};
        list = names.data + names.size;
        names.size -= names.size && list[-1] == ',';
        if (add_need(linker, names) < 0)
            return error_status(linker->err);
    }
    return 0;
}

enum visit { UNSEEN, OPEN, PLACED };

struct sorting {
    struct job_spec *spec;
    uint8_t visits[LIMIT_STAGES];
    uint32_t trail[LIMIT_STAGES], depth, placed;
    struct error *err;
};

static int refuse_cycle(const struct sorting *sorting, uint32_t again, enum stage_key key)
{
    const struct stage_spec *stages = sorting->spec->stages;
    SCOPED_BUFFER cycle = {0};
    uint32_t first = 0;
    while (sorting->trail[first] != again)
        first++;
    for (uint32_t i = first; i < sorting->depth; i++)
        buffer_printf(&cycle, "%s -> ", stages[sorting->trail[i]].name);
    error_record(sorting->err, EINVAL, "the stages wait for each other in a cycle: %s%s",
                 cycle.failed ? "" : cycle.data, stages[again].name);
    return spec_blame(sorting->spec, &stages[sorting->trail[sorting->depth - 1]], key,
                      sorting->err);
}

static int place(struct sorting *sorting, uint32_t stage)
{
    if (sorting->visits[stage] == PLACED)
        return 0;
    sorting->visits[stage] = OPEN;
    sorting->trail[sorting->depth++] = stage;
    for (const struct need *need = sorting->spec->stages[stage].needs; need; need = need->next)
        for (uint32_t i = 0; i < need->count; i++)
            if ((sorting->visits[need->stages[i]] == OPEN
                     ? refuse_cycle(sorting, need->stages[i], need->key)
                     : place(sorting, need->stages[i])) < 0)
                return error_status(sorting->err);
    sorting->depth--;
    sorting->visits[stage] = PLACED;
    sorting->spec->order[sorting->placed++] = stage;
    return 0;
}

static int link_stages(struct linker linker)
{
    static const enum stage_key keys[] = {KEY_QUERY,   KEY_WHEN,        KEY_UNLESS,
                                          KEY_FAIL_IF, KEY_FAIL_UNLESS, KEY_AFTER};
    struct job_spec *spec = linker.spec;
    for (linker.stage = spec->stages; linker.stage < spec->stages + spec->count; linker.stage++) {
        for (size_t i = 0; i < COUNT_OF(keys) - linker.is_implying; i++) {
            const char *value = linker.stage->values[linker.key = keys[i]];
            if (value && (keys[i] == KEY_AFTER ? link_after : link_path)(&linker, value) < 0)
                return spec_blame(spec, linker.stage, keys[i], linker.err);
        }
    }
    return 0;
}

/* The rows of a stage with `new` last for one run, so a failed write would lose them. */
static int check_readers_of_new(const struct job_spec *spec, struct error *err)
{
    const struct stage_spec *loads[LIMIT_STAGES] = {0}; /* that each stage's rows come of */
    for (uint32_t at = 0; at < spec->count; at++) {
        const struct stage_spec *stage = &spec->stages[spec->order[at]], *load = NULL;
        for (const struct need *need = stage->needs; need; need = need->next)
            for (uint32_t i = 0; need->key == KEY_QUERY && i < need->count; i++)
                load = load ?: loads[need->stages[i]];
        if (load && stage->source && stage->order.mode != WRITE_REPLACE) {
            error_record(err, EINVAL,
                         "@%s is just one run's new rows, which a failure here would lose; read "
                         "its source or %s, with a new of this stage's own",
                         load->name, load->values[KEY_INTO]);
            return spec_blame(spec, stage, KEY_QUERY, err);
        }
        loads[spec->order[at]] = stage->values[KEY_NEW] ? stage : load;
    }
    return 0;
}

static bool has_load(const struct job_spec *spec)
{
    for (uint32_t i = 0; i < spec->count; i++)
        if (spec->stages[i].values[KEY_NEW] || spec->stages[i].values[KEY_PARTITION])
            return true;
    return false;
}

int spec_link(const struct catalog *catalog, const char *job, struct job_spec *spec,
              struct error *err)
{
    struct path prefix = path_of("@%s.", job);
    struct linker linker = {catalog, spec, .prefix = prefix.text, .err = err};
    if (link_stages(linker) < 0)
        return error_status(err);
    linker.is_implying = true;
    if (has_load(spec) && link_stages(linker) < 0)
        return error_status(err);
    struct sorting sorting = {.spec = spec, .err = err};
    if (!(spec->order = ARENA_NEW(&spec->arena, uint32_t, spec->count)))
        return error_no_memory(err);
    for (uint32_t stage = 0; stage < spec->count; stage++)
        if (place(&sorting, stage) < 0)
            return error_status(err);
    return check_readers_of_new(spec, err);
}
