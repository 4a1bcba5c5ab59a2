#include "fs/setup.h"

#include "engine/base/budget.h"
#include "engine/base/clock.h"
#include "engine/base/files.h"
#include "engine/base/libraries.h"
#include "engine/cache/disk_cache.h"
#include "engine/cache/reuse.h"
#include "engine/run/admission.h"
#include "formats/registry.h"
#include "formats/stores/local/local.h"
#include "fs/host.h"
#include "fs/site.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <malloc.h>
#include <pwd.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>

/* $VARIABLE/siftfs/NAME, or the same under the home folder. */
static const char *default_folder(struct arena *arena, const char *variable, const char *below_home,
                                  const char *name)
{
    const char *base = getenv(variable), *home = getenv("HOME");
    if (base && *base == '/')
        return arena_printf(arena, "%s/siftfs/%s", base, name);
    if (!home || !*home) {
        const struct passwd *user = getpwuid(getuid());
        home = user ? user->pw_dir : "";
    }
    return arena_printf(arena, "%s/%s/siftfs/%s", home, below_home, name);
}

/* A name for one set of inputs. */
static const char *name_inputs(struct arena *arena, char *const *folders, int count)
{
    uint64_t sum = 0;
    for (int i = 0; i < count; i++) {
        char *path = realpath(folders[i], NULL);
        sum += cache_key_extend((struct cache_key){0}, text_of(path ? path : folders[i])).words[0];
        free(path);
    }
    const char *name = arena_printf(arena, "%016" PRIx64, sum);
    return name ? name : "";
}

static bool is_empty(const char *path)
{
    DIR *folder = opendir(path);
    int entries = 0;
    while (folder && entries < 3 && readdir(folder))
        entries++;
    if (folder)
        closedir(folder);
    return entries == 2;
}

/* Makes the folder, hides it from the inputs, and returns its full path. */
static const char *claim_folder(struct setup *setup, const char *path, struct error *err)
{
    if (folder_make(path, err) < 0 || local_store_exclude(setup->local, path, err) < 0)
        return NULL;
    /* A folder that already has other uses keeps its mode; all that we put in it is private. */
    if (is_empty(path))
        chmod(path, 0700);
    char *full = realpath(path, NULL);
    const char *copy = full ? arena_copy(&setup->arena, text_of(full)) : NULL;
    if (!copy)
        error_record_errno(err, "open", path);
    free(full);
    return copy;
}

static int lock_state(struct setup *setup, struct error *err)
{
    const char *path = arena_printf(&setup->arena, "%s/lock", setup->state_folder);
    if (!path)
        return error_no_memory(err);
    setup->state_lock = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (setup->state_lock < 0)
        return error_from_errno(err, "create", path);
    /* A mount that was just ended takes a moment to let go. */
    for (int tries = 0; flock(setup->state_lock, LOCK_EX | LOCK_NB) < 0; tries++) {
        if (errno != EWOULDBLOCK)
            return error_from_errno(err, "lock", path);
        if (tries == 200)
            return error_set(err, EBUSY,
                             "the state folder %s is in use by another mount; unmount that, or "
                             "give this one its own with -o state=DIR",
                             setup->state_folder);
        nanosleep(&(struct timespec){.tv_nsec = 10 * NANOS_PER_MILLI}, NULL);
    }
    return 0;
}

static int open_stored(struct setup *setup, const struct options *options, const char *state,
                       struct error *err)
{
    struct engine *engine = &setup->engine;
    if (libraries_load_all(err) < 0 || !(setup->state_folder = claim_folder(setup, state, err)) ||
        lock_state(setup, err) < 0 ||
        !(engine->cache_folder = claim_folder(setup, engine->cache_folder, err)))
        return error_status(err);
    uint64_t size = options->cache_size != SIZE_UNSET ? options->cache_size
                                                      : host_free_disk(engine->cache_folder) / 4;
    engine->disk_cache = disk_cache_open(engine->cache_folder, size, err);
    engine->probe = file_schemas_probe;
    engine->scan = cached_scan;
    return engine->disk_cache ? 0 : error_status(err);
}

/* The tests set these to put boundaries everywhere. No result depends on them. */
static size_t size_from_environment(const char *variable, size_t usual)
{
    const char *text = getenv(variable);
    uint64_t size;
    return text && size_parse(text, &size) && size ? size : usual;
}

static void size_engine(struct engine *engine, const struct options *options)
{
    uint64_t memory = options->memory != SIZE_UNSET ? options->memory : host_memory() / 4;
    engine->threads = options->threads ? options->threads : host_cpus();
    /* Half the memory is for held rows. A task at work may need a dozen times its input. */
    engine->held_limit = memory / 2;
    budget_set(memory);
    size_t task_bytes = 4 * MIB;
    while (task_bytes > 64 * KIB && task_bytes * 32 * engine->threads > memory)
        task_bytes /= 2;
    engine->task_bytes = size_from_environment("SIFTFS_TASK_BYTES", task_bytes);
    engine->block_bytes = size_from_environment("SIFTFS_BLOCK_BYTES", MIN(128 * KIB, task_bytes));
    engine->rest_nanos =
        (int64_t)size_from_environment("SIFTFS_REST_MILLIS", 100) * NANOS_PER_MILLI;
    /* Buffers pass between threads and are soon reused: keep them, in few heaps. */
    mallopt(M_ARENA_MAX, (int)(engine->threads + 3) / 4);
    mallopt(M_MMAP_THRESHOLD, (int)(16 * MIB));
    mallopt(M_TRIM_THRESHOLD, (int)MIN(MAX(memory / 8, 32 * MIB), 256 * MIB));
    mallopt(M_TOP_PAD, (int)(16 * MIB)); /* so that the heap can grow by huge pages */
}

static int add_sources(struct setup *setup, const char *file, const char *state, struct error *err)
{
    struct sources *sources = &setup->sources;
    if (sources_open(sources, file, REGISTRY_SCHEMES, &setup->catalog, &setup->inputs,
                     (const char *[]){state, setup->engine.cache_folder, NULL}, err) < 0)
        return error_status(err);
    for (const char *const *path = sources->config.hidden; *path; path++)
        local_store_exclude(setup->local, *path, &(struct error){0});
    setup->catalog.store = &sources->store;
    setup->catalog.sources = sources->list;
    return 0;
}

int setup_init(struct setup *setup, const struct options *options, char *const *folders, int count,
               bool stored, struct error *err)
{
    *setup = (struct setup){.state_lock = -1, .local = local_store_open(folders, count, err)};
    if (!setup->local)
        return error_status(err);
    struct engine *engine = &setup->engine;
    struct arena *arena = &setup->arena;
    const char *name = name_inputs(arena, folders, count);
    const char *state = options->state
                            ? options->state
                            : default_folder(arena, "XDG_STATE_HOME", ".local/state", name);
    engine->cache_folder =
        options->cache   ? options->cache
        : options->state ? arena_printf(arena, "%s/cache", state)
                         : default_folder(arena, "XDG_CACHE_HOME", ".cache", stored ? name : "");
    if (arena->failed)
        return error_no_memory(err);
    if (stored && open_stored(setup, options, state, err) < 0)
        return error_status(err);
    if (!stored) {
        local_store_exclude(setup->local, state, &(struct error){0});
        local_store_exclude(setup->local, engine->cache_folder, &(struct error){0});
    }
    container_store_init(&setup->inputs, setup->local, REGISTRY_CONTAINERS, engine->cache_folder);
    setup->catalog = registry_catalog(&setup->inputs.base);
    if (options->sources && add_sources(setup, options->sources, state, err) < 0)
        return error_status(err);
    if (site_describe(setup, folders, count, &setup->site, err) < 0)
        return error_status(err);
    engine->append_only = options->append_only;
    engine->catalog = &setup->catalog;
    size_engine(engine, options);
    engine->pool = pool_start(engine->threads, err);
    if (engine->pool)
        engine->admission = admission_start(engine, err);
    return err->code ? error_status(err) : 0;
}

void setup_free(struct setup *setup)
{
    admission_stop(setup->engine.admission);
    pool_stop(setup->engine.pool);
    disk_cache_close(setup->engine.disk_cache);
    sources_close(&setup->sources);
    local_store_close(setup->local);
    fd_drop(&setup->state_lock);
    arena_free(&setup->arena);
}
