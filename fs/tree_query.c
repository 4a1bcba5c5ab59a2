/* q/: the inputs with files shown as folders, any step as a folder, and the leaves in each. */
#include "engine/base/clock.h"
#include "engine/io/source.h"
#include "engine/query/lexer.h"
#include "fs/browsing.h"
#include "fs/parked.h"

struct deadline {
    struct cancel_token base;
    int64_t nanos;
};

static bool has_passed(struct cancel_token *cancel_token)
{
    return clock_nanos(CLOCK_MONOTONIC) > ((struct deadline *)cancel_token)->nanos;
}

static struct deadline deadline_soon(void)
{
    return (struct deadline){{has_passed}, clock_nanos(CLOCK_MONOTONIC) + NANOS_PER_SECOND / 2};
}

/*
 * Unless its server soon denies a name, that is a folder, whose `error` can say what is wrong.
 * Others who look up the same name wait for this answer, and cannot be interrupted.
 */
static int examine_in_source(struct store *store, const char *path)
{
    struct deadline deadline = deadline_soon();
    struct cancel_token *earlier = cancel_token_adopt(&deadline.base);
    int status = store->stat(store, path, &(struct store_entry){0}, &(struct error){0});
    cancel_token_adopt(earlier);
    return status == -ENOENT ? status : 0;
}

static bool is_in_named_source(const struct mount *mount, const char *path)
{
    return !credentials_current() && catalog_source(&mount->setup->catalog, path);
}

/* A bad step is a folder too, so that its `error` can say what is wrong. */
static bool is_known_by_name(const struct mount *mount, const char *path)
{
    return name_may_be_step(path_base(path)) ||
           leaf_find(&mount->setup->catalog, path_base(path), &(struct leaf){0}) ||
           (!strchr(path, '/') && is_in_named_source(mount, path));
}

static bool may_wait(struct mount *mount, const char *path, bool lists)
{
    return is_in_named_source(mount, path) && (lists || !is_known_by_name(mount, path));
}

/* The kernel gives such a name no `error` of its own. Shells and editors probe for dot names. */
static void explain_absence(struct mount *mount, const char *path)
{
    struct deadline deadline = deadline_soon();
    struct cancel_token *earlier = cancel_token_adopt(&deadline.base);
    struct query_tree tree = {0};
    struct error why = {0};
    if (*path_base(path) != '.' && query_parse(&mount->setup->catalog, path, &tree, &why) < 0)
        mount_note_failure(mount, "q/", path, &why);
    query_tree_free(&tree);
    cancel_token_adopt(earlier);
}

static int examine(struct mount *mount, const char *path, struct examined *out)
{
    const struct catalog *catalog = &mount->setup->catalog;
    struct leaf leaf;
    bool is_leaf = leaf_find(catalog, path_base(path), &leaf);
    *out = is_leaf ? examined_generated(mount) : examined_folder(mount);
    if (is_leaf && leaf.follows)
        out->kind = NODE_FOLLOWED;
    if (is_known_by_name(mount, path)) {
        browsing_forget();
        return 0;
    }
    SCOPED_BROWSING browsing = browsing_begin();
    int status = is_in_named_source(mount, path)
                     ? examine_in_source(catalog->store, path)
                     : catalog->store->stat(catalog->store, path, &(struct store_entry){0},
                                            &(struct error){0});
    if (status == -ENOENT)
        explain_absence(mount, path);
    return status == -STAGE_HAS_NO_OUTPUT ? 0 : status;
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
    struct error err = {0};
    SCOPED_BROWSING browsing = browsing_begin();
    int status = store->stat(store, path, &entry, &err);
    if (status == 0 && (entry.kind == ENTRY_FOLDER || entry.kind == ENTRY_CONTAINER))
        status = store->list(store, path, add_input, &mirror, &err);
    bool is_absent = status == -ENOENT || status == -STAGE_HAS_NO_OUTPUT;
    if (status < 0 && !is_absent)
        mount_note_failure(mount, "q/", path, &err);
    if (!is_absent || !name_may_be_step(path_base(path)))
        return status == -STAGE_HAS_NO_OUTPUT ? 0 : status;
    for (size_t i = 0; i < COUNT_OF(leaves); i++)
        folder_list_add(names, leaves[i], S_IFREG);
    return 0;
}

static int generate(struct parked *parked, const char *path, struct result **out, struct error *err)
{
    struct mount *mount = parked->mount;
    struct leaf leaf;
    SCOPED_ARENA arena = {0};
    const char *query = arena_copy(&arena, text_between(path, path_base(path)));
    if (!query)
        return error_no_memory(err);
    bool reads_stages = !credentials_current() &&
                        leaf_find(&mount->setup->catalog, path_base(path), &leaf) &&
                        leaf.kind < LEAF_PLAN;
    int status = reads_stages ? jobs_refresh_query(mount->jobs, query, &parked->asker, err) : 0;
    if (err->code)
        mount_note_failure(mount, "q/", path, err);
    return status < 0 ? status
                      : service_open(&mount->service, path, &parked->cancel_token, out, err);
}

const struct tree query_tree = {.name = "q",
                                .reads_inputs = true,
                                .examine = examine,
                                .list = list,
                                .may_wait = may_wait,
                                .generate = generate};
