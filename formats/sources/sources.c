#include "formats/sources/sources.h"

#include "engine/query/query.h"

#include <openssl/crypto.h>

/* A source is entered only when named, so that a query of all the inputs asks no server. */
static const struct store_entry SOURCE_ENTRY = {.kind = ENTRY_CONTAINER};

static bool is_input(const struct sources *sources, const char *name)
{
    return sources->inputs->stat(sources->inputs, name, &(struct store_entry){0},
                                 &(struct error){0}) == 0;
}

static int check_clash(const struct sources *sources, const char *name, struct error *err)
{
    if (is_input(sources, name))
        return error_set(err, EINVAL, "\"%s\" names both a source and an input; rename one", name);
    return 0;
}

/* The store that a path lies in. Makes the path relative to that. */
static struct store *route(struct store *base, const char **path, struct error *err)
{
    struct sources *sources = (struct sources *)base;
    struct text name = {*path, strcspn(*path, "/")};
    for (size_t i = 0; sources->list[i]; i++) {
        struct source *source = sources->list[i];
        if (!text_is(name, source->name))
            continue;
        *path += name.size + ((*path)[name.size] == '/');
        if (check_clash(sources, source->name, err) < 0)
            return NULL;
        return source->holds_tables ? source->store : &sources->opened[i].base;
    }
    return sources->inputs;
}

static int stat_path(struct store *base, const char *path, struct store_entry *out,
                     struct error *err)
{
    struct store *store = route(base, &path, err);
    if (!store)
        return error_status(err);
    if (*path || store == ((struct sources *)base)->inputs)
        return store->stat(store, path, out, err);
    *out = SOURCE_ENTRY;
    return 0;
}

static int list(struct store *base, const char *path, store_visitor *visit, void *context,
                struct error *err)
{
    const struct sources *sources = (struct sources *)base;
    bool is_root = !*path;
    struct store *store = route(base, &path, err);
    int status = store ? store->list(store, path, visit, context, err) : error_status(err);
    for (struct source **source = sources->list; is_root && *source && status == 0; source++)
        if (!is_input(sources, (*source)->name))
            status = visit(context, (*source)->name, &SOURCE_ENTRY);
    return status;
}

static int open_path(struct store *base, const char *path, struct stream **out, struct error *err)
{
    struct store *store = route(base, &path, err);
    return store ? store->open(store, path, out, err) : error_status(err);
}

static const struct scheme *scheme_of(const char *url, const struct scheme *const *schemes,
                                      struct error *err)
{
    SCOPED_BUFFER known = {0};
    size_t size = strcspn(url, ":");
    for (; *schemes; schemes++) {
        for (size_t i = 0; i < COUNT_OF((*schemes)->names) && (*schemes)->names[i]; i++) {
            if (url[size] && text_is((struct text){url, size}, (*schemes)->names[i]))
                return *schemes;
            buffer_printf(&known, " %s:", (*schemes)->names[i]);
        }
    }
    error_record(err, EINVAL, "the url must start with one of%s", known.failed ? "" : known.data);
    return NULL;
}

static int open_source(struct sources *sources, const struct source_settings *settings,
                       const struct scheme *const *schemes, const struct catalog *catalog,
                       struct source **out, struct error *err)
{
    if (!settings->url)
        return error_set(err, EINVAL, "the source has no url");
    if (leaf_find(catalog, settings->name, &(struct leaf){0}))
        return error_set(err, EINVAL, "\"%s\" is the name of a leaf; give the source another",
                         settings->name);
    const struct scheme *scheme = scheme_of(settings->url, schemes, err);
    if (!scheme || check_clash(sources, settings->name, err) < 0)
        return error_status(err);
    if (settings->keytab && (!scheme->has_keytab || settings->password))
        return error_set(err, EINVAL, "a keytab is for HDFS and HBase, in place of a password");
    if ((settings->endpoint || settings->region) && !scheme->has_endpoint)
        return error_set(err, EINVAL, "endpoint and region are for an s3: url");
    return scheme->open(settings, out, err);
}

int sources_open(struct sources *sources, const char *file, const struct scheme *const *schemes,
                 const struct catalog *catalog, struct container_store *inputs,
                 const char *const *hidden, struct error *err)
{
    struct source_config *config = &sources->config;
    sources->store = (struct store){.stat = stat_path, .list = list, .open = open_path};
    sources->inputs = &inputs->base;
    /* OpenSSL's cleanup at exit would race with the detached threads that have used it. */
    if (!OPENSSL_init_crypto(OPENSSL_INIT_NO_ATEXIT, NULL))
        return error_set(err, EIO, "could not start OpenSSL");
    if (source_config_read(config, file, hidden, err) < 0)
        return error_status(err);
    size_t count = BUFFER_COUNT(&config->sections, struct source_section);
    sources->list = ARENA_NEW(&config->arena, struct source *, count + 1);
    sources->opened = ARENA_NEW(&config->arena, struct container_store, count + 1);
    if (config->arena.failed)
        return error_no_memory(err);
    for (size_t i = 0; i < count; i++) {
        const struct source_section *section =
            BUFFER_ITEMS(&config->sections, struct source_section) + i;
        struct source *source = NULL;
        if (open_source(sources, &section->settings, schemes, catalog, &source, err) < 0) {
            error_prefix(err, "%s:%u: ", file, section->line);
            return error_status(err);
        }
        sources->list[i] = source;
        container_store_init(&sources->opened[i], source->store, inputs->containers,
                             inputs->scratch_folder);
    }
    return 0;
}

void sources_close(struct sources *sources)
{
    for (struct source **source = sources->list; source && *source; source++)
        (*source)->close(*source);
    source_config_free(&sources->config);
}
