/* Which stages need which, and an order that runs each after those. */
#include "engine/jobs/spec/spec.h"
#include "engine/jobs/storage/disk.h"

struct linker {
    const struct catalog *catalog;
    struct job_spec *spec;
    struct stage_spec *stage;
    enum stage_key key;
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

static int link_query(struct linker *linker, const struct query *query)
{
    for (const struct step *step = query->steps; step; step = step->next)
        if (step->side && link_query(linker, step->side) < 0)
            return error_status(linker->err);
    size_t skipped = strlen(linker->prefix);
    if (strncmp(query->source, linker->prefix, skipped) != 0)
        return 0;
    struct text names = {query->source + skipped, strcspn(query->source + skipped, "/")};
    return name_is_stage(names) ? add_need(linker, names) : 0;
}

static int link_path(struct linker *linker, const char *path)
{
    struct query_tree tree = {.stage_prefix = linker->prefix, .trusts_names = true};
    int status = query_parse(linker->catalog, path, &tree, linker->err);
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

int spec_link(const struct catalog *catalog, const char *job, struct job_spec *spec,
              struct error *err)
{
    static const enum stage_key keys[] = {KEY_QUERY, KEY_WHEN, KEY_UNLESS, KEY_AFTER};
    struct path prefix = path_of("@%s.", job);
    for (struct stage_spec *stage = spec->stages; stage < spec->stages + spec->count; stage++) {
        for (size_t i = 0; i < COUNT_OF(keys); i++) {
            struct linker linker = {catalog, spec, stage, keys[i], prefix.text, err};
            const char *value = stage->values[keys[i]];
            if (value && (keys[i] == KEY_AFTER ? link_after : link_path)(&linker, value) < 0)
                return spec_blame(spec, stage, keys[i], err);
        }
    }
    struct sorting sorting = {.spec = spec, .err = err};
    if (!(spec->order = ARENA_NEW(&spec->arena, uint32_t, spec->count)))
        return error_no_memory(err);
    for (uint32_t stage = 0; stage < spec->count; stage++)
        if (place(&sorting, stage) < 0)
            return error_status(err);
    return 0;
}
