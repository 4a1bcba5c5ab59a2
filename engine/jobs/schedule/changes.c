/* The files that `schedule = change` waits on: those that the job reads, and does not write. */
#include "engine/jobs/schedule/schedule.h"

struct look {
    const struct catalog *catalog;
    const struct job_spec *spec;
    struct path own_stages;
    struct watched_inputs *out;
    struct error *err;
};

static bool is_written(const struct job_spec *spec, const char *path)
{
    for (uint32_t i = 0; i < spec->count; i++) {
        const char *into = spec->stages[i].values[KEY_INTO];
        if (into && (paths_overlap(into, path) || pattern_may_give(into, path)))
            return true;
    }
    return false;
}

static void add_files(struct look *look, const struct listing *listing)
{
    for (uint32_t place = 0; place < listing_count(listing); place++) {
        const struct input_file *file = listing_file(listing, place);
        struct identity identity = file->identity;
        if (is_written(look->spec, file->path))
            continue;
        identity.device = 0; /* which may not outlast a restart */
        look->out->key = cache_key_extend(look->out->key, text_of(file->path));
        cache_key_add(&look->out->key, &identity, sizeof identity);
        look->out->has_file = true;
    }
}

/* A source that is not there yet has no file, but any other failure tells nothing. */
static void pass_on(struct look *look, const struct error *failure)
{
    if (failure->code && failure->code != ENOENT && failure->code != EINVAL)
        error_copy(look->err, failure);
}

/* A server's table shows no change, so its server is not asked. */
static bool is_watched(const struct look *look, const struct query *query)
{
    const struct source *source = catalog_source(look->catalog, query->source);
    return strncmp(query->source, look->own_stages.text, strlen(look->own_stages.text)) != 0 &&
           (!source || source->is_local || !source->holds_tables);
}

static void look_at_query(struct look *look, const struct query *query)
{
    for (const struct step *step = query->steps; step; step = step->next)
        if (step->side)
            look_at_query(look, step->side);
    if (!is_watched(look, query))
        return;
    const struct source *source = catalog_source(look->catalog, query->source);
    struct listing listing = {.awaits_files = true};
    struct error failure = {0};
    look->out->has_source = true;
    look->out->is_remote |= source && !source->is_local;
    if (listing_make(look->catalog, query, NULL, &listing, &failure) == 0)
        add_files(look, &listing);
    listing_free(&listing);
    pass_on(look, &failure);
}

static void look_at_path(struct look *look, const char *path)
{
    struct query_tree tree = {.stage_prefix = look->own_stages.text,
                              .parameters = look->spec->header.parameters,
                              .trusts_names = true};
    struct error failure = {0};
    if (query_parse(look->catalog, path, &tree, &failure) == 0)
        look_at_query(look, tree.root);
    query_tree_free(&tree);
    pass_on(look, &failure);
}

int job_look_at_inputs(const struct job *job, const struct job_spec *spec,
                       struct watched_inputs *out, struct error *err)
{
    static const enum stage_key keys[] = {KEY_QUERY, KEY_WHEN, KEY_UNLESS};
    struct look look = {job->jobs->catalog, spec, path_of("@%s.", job->name), out, err};
    *out = (struct watched_inputs){0};
    for (uint32_t i = 0; i < spec->count; i++)
        for (size_t key = 0; key < COUNT_OF(keys) && !err->code; key++)
            if (spec->stages[i].values[keys[key]])
                look_at_path(&look, spec->stages[i].values[keys[key]]);
    return err->code ? error_status(err) : 0;
}
