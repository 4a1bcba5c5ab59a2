/* The top of the mount: README, error, errors, stats, and the other trees. */
#include "engine/run/admission.h"
#include "engine/run/column_builder.h"
#include "fs/parked.h"

#include <inttypes.h>
#include <unistd.h>

static const struct tree *const TREES[] = {&data_tree, &query_tree, &jobs_tree};
static const char *const FILES[] = {"README", "error", "errors", "stats"};

const struct tree *tree_of(const char **path)
{
    struct text first = {*path, strcspn(*path, "/")};
    for (size_t i = 0; i < COUNT_OF(TREES); i++) {
        if (text_is(first, TREES[i]->name)) {
            *path += first.size + (first.data[first.size] == '/');
            return TREES[i];
        }
    }
    return &root_tree;
}

/* The counters would tell how large others' files are. */
bool path_is_owners(const char *path)
{
    return !strcmp(path, "stats") || tree_of(&path) == &jobs_tree;
}

struct examined examined_folder(const struct mount *mount)
{
    return (struct examined){.status = {.st_mode = S_IFDIR | 0555,
                                        .st_nlink = 1,
                                        .st_uid = mount->owner,
                                        .st_gid = getgid(),
                                        .st_atim = mount->started,
                                        .st_mtim = mount->started,
                                        .st_ctim = mount->started}};
}

struct examined examined_generated(const struct mount *mount)
{
    struct examined file = examined_folder(mount);
    file.status.st_mode = S_IFREG | 0444;
    file.kind = NODE_PLACEHOLDER;
    return file;
}

void mount_note_failure(struct mount *mount, const char *prefix, const char *path,
                        const struct error *failure)
{
    if (failure->code != ECANCELED && failure->code != EINTR)
        failures_add(&mount->service.failures, path_of("%s%s", prefix, path).text, failure->message,
                     (struct cache_key){0}, (struct cache_key){0});
}

static int examine(struct mount *mount, const char *path, struct examined *out)
{
    *out = *path ? examined_generated(mount) : examined_folder(mount);
    /* Not even its size is made for a guest. */
    if (credentials_current() && path_is_owners(path))
        out->sizing = SIZE_CERTAIN;
    for (size_t i = 0; i < COUNT_OF(FILES); i++)
        if (!strcmp(path, FILES[i]))
            return 0;
    return *path ? -ENOENT : 0;
}

static int list(struct mount *mount, const char *path, struct buffer *names)
{
    for (size_t i = 0; i < COUNT_OF(TREES); i++)
        folder_list_add(names, TREES[i]->name, S_IFDIR);
    for (size_t i = 0; i < COUNT_OF(FILES); i++)
        folder_list_add(names, FILES[i], S_IFREG);
    return 0;
}

static void write_stats(struct engine *engine, struct buffer *out)
{
    const struct stats *stats = &engine->stats;
    const struct {
        const char *name;
        uint64_t value;
    } lines[] = {
        {"queries_run", stats->queries_run},
        {"cache_hits", stats->cache_hits},
        {"running", stats->running},
        {"queued", admission_queued(engine->admission)},
        {"bytes_parsed", stats->bytes_parsed},
        {"bytes_from_columns", stats->bytes_recalled},
        {"column_bytes_built", stats->column_bytes_built},
        {"column_builds_waiting", column_builder_backlog(engine->column_builder)},
        {"bytes_verified", stats->bytes_verified},
        {"bytes_spilled", stats->bytes_spilled},
        {"bytes_held", engine->held_bytes},
        {"bytes_cached", disk_cache_bytes(engine->disk_cache)},
        {"irregular_records", stats->irregular_records},
        {"tasks_redone", stats->tasks_redone},
        {"serial_microseconds", stats->serial_nanos / 1000},
        {"threads", engine->threads},
    };
    for (size_t i = 0; i < COUNT_OF(lines); i++)
        buffer_printf(out, "%s %" PRIu64 "\n", lines[i].name, lines[i].value);
}

static int generate(struct parked *parked, const char *path, struct result **out, struct error *err)
{
    struct mount *mount = parked->mount;
    SCOPED_BUFFER text = {0};
    if (!strcmp(path, "README"))
        readme_write(mount, &parked->cancel_token, &text);
    else if (!strcmp(path, "error"))
        failures_print_latest(&mount->service.failures, &text);
    else if (!strcmp(path, "errors"))
        failures_print(&mount->service.failures, &text);
    else
        write_stats(mount->service.engine, &text);
    return (*out = result_of_buffer(&text)) ? 0 : error_no_memory(err);
}

const struct tree root_tree = {.name = "", .examine = examine, .list = list, .generate = generate};
