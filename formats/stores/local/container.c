#include "formats/stores/local/container.h"

#include "engine/base/arena.h"

static const struct container *container_for(const struct container_store *store, struct text name)
{
    for (const struct container *const *container = store->containers; *container; container++)
        for (size_t i = 0; i < COUNT_OF((*container)->extensions); i++)
            if ((*container)->extensions[i] &&
                name_has_extension(name, (*container)->extensions[i]))
                return *container;
    return NULL;
}

/* NULL, perhaps with the error set, if no part of the path is a container. */
static const struct container *enter(const struct container_store *store, const char *path,
                                     struct arena *arena, struct contained *out, struct error *err)
{
    /* Only a name with a dot has an extension. */
    for (const char *end = path; (end = strchr(end, '.'));) {
        end = strchrnul(end, '/');
        const struct container *container = container_for(store, text_between(path, end));
        if (!container)
            continue;
        *out = (struct contained){.store = store->plain,
                                  .path = arena_copy(arena, text_between(path, end)),
                                  .inner = end + (*end == '/'),
                                  .whole_path = path,
                                  .scratch_folder = store->scratch_folder};
        if ((out->path ? store->plain->stat(store->plain, out->path, &out->entry, err)
                       : error_no_memory(err)) < 0)
            return NULL;
        if (out->entry.kind == ENTRY_FILE)
            return container;
    }
    return NULL;
}

static int stat_path(struct store *base, const char *path, struct store_entry *out,
                     struct error *err)
{
    const struct container_store *store = (struct container_store *)base;
    SCOPED_ARENA arena = {0};
    struct contained place;
    const struct container *container = enter(store, path, &arena, &place, err);
    if (!container)
        return err->code ? error_status(err) : store->plain->stat(store->plain, path, out, err);
    *out = place.entry;
    out->kind = ENTRY_CONTAINER;
    out->format = container->format;
    return *place.inner ? container->stat(&place, out, err) : 0;
}

struct relay {
    const struct container_store *store;
    store_visitor *visit;
    void *context;
};

static int mark_containers(void *context, const char *name, const struct store_entry *entry)
{
    const struct relay *relay = context;
    struct store_entry marked = *entry;
    const struct container *container =
        entry->kind == ENTRY_FILE ? container_for(relay->store, text_of(name)) : NULL;
    if (container) {
        marked.kind = ENTRY_CONTAINER;
        marked.format = container->format;
    }
    return relay->visit(relay->context, name, &marked);
}

static int list(struct store *base, const char *path, store_visitor *visit, void *context,
                struct error *err)
{
    const struct container_store *store = (struct container_store *)base;
    SCOPED_ARENA arena = {0};
    struct contained place;
    const struct container *container = enter(store, path, &arena, &place, err);
    if (container)
        return container->list(&place, visit, context, err);
    struct relay relay = {store, visit, context};
    return err->code ? error_status(err)
                     : store->plain->list(store->plain, path, mark_containers, &relay, err);
}

static int open_path(struct store *base, const char *path, struct stream **out, struct error *err)
{
    const struct container_store *store = (struct container_store *)base;
    SCOPED_ARENA arena = {0};
    struct contained place;
    const struct container *container = enter(store, path, &arena, &place, err);
    if (container)
        return container->open(&place, out, err);
    return err->code ? error_status(err) : store->plain->open(store->plain, path, out, err);
}

void container_store_init(struct container_store *store, struct store *plain,
                          const struct container *const *containers, const char *scratch_folder)
{
    *store = (struct container_store){
        {.stat = stat_path, .list = list, .open = open_path}, plain, containers, scratch_folder};
}
