#include "formats/stores/hdfs/hdfs.h"

#include "formats/stores/hdfs/synced.h"

#include <pwd.h>
#include <stdlib.h>
#include <unistd.h>

enum { PLAIN_PORT = 9870, SECURE_PORT = 9871 };

static struct hdfs *of_store(struct store *store)
{
    return CONTAINER_OF(store, struct hdfs, store);
}

static int stat_path(struct store *store, const char *path, struct store_entry *out,
                     struct error *err)
{
    struct hdfs_status status;
    int found = hdfs_find_synced(of_store(store), path, &status, err);
    if (found == 0)
        return error_set(err, ENOENT, "%s/%s does not exist", of_store(store)->source.name, path);
    *out = status.entry;
    return MIN(found, 0);
}

static int list(struct store *store, const char *path, store_visitor *visit, void *context,
                struct error *err)
{
    return hdfs_list_synced(of_store(store), path, visit, context, err);
}

static int open_path(struct store *store, const char *path, struct stream **out, struct error *err)
{
    return hdfs_stream_open(of_store(store), path, out, err);
}

static void close_source(struct source *source)
{
    http_client_free(&((struct hdfs *)source)->client);
    free(source);
}

/* As with Hadoop's own client, the user is by default the one who runs it. */
static const char *own_user(struct arena *arena, struct error *err)
{
    struct passwd entry, *found = NULL;
    char strings[4096];
    getpwuid_r(getuid(), &entry, strings, sizeof strings, &found);
    if (!found)
        error_record(err, EINVAL, "the url needs a user, as in USER@HOST");
    return found ? arena_copy(arena, text_of(found->pw_name)) : NULL;
}

static int read_address(struct hdfs *hdfs, struct error *err)
{
    static const char service[] = "/webhdfs/v1";
    struct arena *arena = &hdfs->client.arena;
    const char *path = hdfs->client.path, *named = strstr(path, service);
    hdfs->prefix = named ? arena_copy(arena, text_between(path, named)) : "";
    hdfs->root = named ? named + strlen(service) : path;
    hdfs->user = hdfs->client.user ? hdfs->client.user : own_user(arena, err);
    return arena->failed ? error_no_memory(err) : hdfs->user ? 0 : error_status(err);
}

static int open_source(const struct source_settings *settings, struct source **out,
                       struct error *err)
{
    struct hdfs *hdfs = malloc(sizeof *hdfs);
    if (!hdfs)
        return error_no_memory(err);
    *hdfs = (struct hdfs){.source = {.name = settings->name,
                                     .writable = settings->writable,
                                     .store = &hdfs->store,
                                     .deliver = hdfs_deliver,
                                     .create_file = hdfs_create_file,
                                     .remove_file = hdfs_remove_file,
                                     .close = close_source},
                          .store = {.stat = stat_path, .list = list, .open = open_path},
                          .merge_lock = PTHREAD_MUTEX_INITIALIZER};
    bool is_secure = *settings->url == 's';
    if (http_client_init(&hdfs->client, settings, is_secure, is_secure ? SECURE_PORT : PLAIN_PORT,
                         err) < 0 ||
        read_address(hdfs, err) < 0) {
        close_source(&hdfs->source);
        return error_status(err);
    }
    *out = &hdfs->source;
    return 0;
}

const struct scheme hdfs_scheme = {
    .names = {"webhdfs", "swebhdfs"}, .has_keytab = true, .open = open_source};
