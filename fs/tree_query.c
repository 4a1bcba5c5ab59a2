/* q/: the inputs with files shown as folders, any step as a folder, and the leaves in each. */
#include "engine/base/clock.h"
#include "engine/query/lexer.h"
#include "engine/rows/source.h"
#include "fs/mount.h"

struct deadline {
    struct patience base;
    int64_t nanos;
};

static bool has_passed(struct patience *patience)
{
    return clock_nanos(CLOCK_MONOTONIC) > ((struct deadline *)patience)->nanos;
}

/* Unless its server soon denies a name, that is a folder, whose `error` can say what is wrong. */
static int examine_in_source(struct store *store, const char *path)
{
    struct deadline deadline = {{has_passed}, clock_nanos(CLOCK_MONOTONIC) + NANOS_PER_SECOND / 2};
    struct patience *earlier = patience_adopt(&deadline.base);
    int status = store->stat(store, path, &(struct store_entry){0}, &(struct error){0});
    patience_adopt(earlier);
    return status == -ENOENT ? status : 0;
}

static int examine(struct mount *mount, const char *path, struct examined *out)
{
    const struct catalog *catalog = &mount->setup->catalog;
    bool is_leaf = leaf_find(catalog, path_base(path), &(struct leaf){0});
    *out = is_leaf ? examined_generated(mount) : examined_folder(mount);
    /* A bad step is a folder too, so that its `error` can say what is wrong. */
    if (is_leaf || name_may_be_step(path_base(path)))
        return 0;
    if (catalog_source(catalog, (struct text){path, strcspn(path, "/")}))
        return examine_in_source(catalog->store, path);
    return catalog->store->stat(catalog->store, path, &(struct store_entry){0}, &(struct error){0});
}

struct mirror {
    const struct catalog *catalog;
    struct buffer *names;
};

/* Leaves and links to folders open only by name, so that a walk computes nothing and ends. */
static int add_input(void *context, const char *name, const struct store_entry *entry)
{
    const struct mirror *mirror = context;
    if (entry->kind != ENTRY_OTHER && !(entry->kind == ENTRY_FOLDER && entry->is_link) &&
        !leaf_find(mirror->catalog, name, &(struct leaf){0}))
        folder_list_add(mirror->names, name, S_IFDIR);
    return 0;
}

static int list(struct mount *mount, const char *path, struct buffer *names)
{
    static const char *const leaves[] = {"out.csv", "count", "schema", "plan", "error"};
    struct mirror mirror = {&mount->setup->catalog, names};
    struct store *store = mirror.catalog->store;
    struct store_entry entry;
    int status = store->stat(store, path, &entry, &(struct error){0});
    if (status == 0 && (entry.kind == ENTRY_FOLDER || entry.kind == ENTRY_CONTAINER))
        return store->list(store, path, add_input, &mirror, &(struct error){0});
    if (status != -ENOENT || !name_may_be_step(path_base(path)))
        return status;
    for (size_t i = 0; i < COUNT_OF(leaves); i++)
        folder_list_add(names, leaves[i], S_IFREG);
    return 0;
}

static int generate(struct mount *mount, const char *path, struct patience *patience,
                    struct result **out, struct error *err)
{
    return service_open(&mount->service, path, patience, out, err);
}

const struct tree query_tree = {
    .name = "q", .examine = examine, .list = list, .generate = generate};
