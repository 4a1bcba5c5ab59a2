#include "formats/databases/hbase/hbase.h"

#include "formats/databases/hbase/table.h"

#include <stdlib.h>

enum { DEFAULT_PORT = 8080, GUESSED_REGIONS = 16 };

static struct store_entry entry_of(size_t regions)
{
    return (struct store_entry){.kind = ENTRY_FILE,
                                .access = ACCESS_LIVE,
                                .format = &hbase_format,
                                .identity.size = regions * REGION_BYTES};
}

static int compare_keys(const void *a, const void *b)
{
    return text_compare(*(const struct text *)a, *(const struct text *)b);
}

/* Only the starts are used, so a split or a merge under way can leave no gap between ranges. */
static int find_regions(struct hbase_table *table, struct error *err)
{
    if (!hbase_is_table_name(table->name))
        return error_set(err, ENOENT, "%s has no table %s", table->hbase->source.name, table->name);
    if (hbase_call(table->hbase, (struct hbase_call){"GET", table->name, .resource = "regions"},
                   &table->regions, err) < 0)
        return error_status(err);
    struct text start = text_of("");
    buffer_append(&table->starts, &start, sizeof start);
    struct protobuf reader = protobuf_of(buffer_text(&table->regions.body));
    while (protobuf_seek(&reader, INFO_REGION))
        if ((start = protobuf_find(reader.bytes, REGION_START)).size)
            buffer_append(&table->starts, &start, sizeof start);
    if (buffer_check(&table->starts, err) < 0)
        return error_status(err);
    struct text *starts = BUFFER_ITEMS(&table->starts, struct text);
    size_t count = BUFFER_COUNT(&table->starts, struct text), kept = 1;
    qsort(starts, count, sizeof start, compare_keys);
    for (size_t i = 1; i < count; i++)
        if (!text_equal(starts[i], starts[kept - 1]))
            starts[kept++] = starts[i];
    table->starts.size = kept * sizeof start;
    return reader.is_broken ? hbase_garbled(table->hbase, table->name, err) : 0;
}

static ssize_t read_no_bytes(struct stream *stream, void *to, size_t size, uint64_t offset,
                             struct error *err)
{
    return error_set(err, EINVAL, "%s is a table, not a file",
                     ((struct hbase_table *)stream)->name);
}

static int identify(struct stream *stream, struct identity *out, struct error *err)
{
    *out = entry_of(BUFFER_COUNT(&((struct hbase_table *)stream)->starts, struct text)).identity;
    return 0;
}

static void close_table(struct stream *stream)
{
    struct hbase_table *table = (struct hbase_table *)stream;
    http_reply_free(&table->regions);
    buffer_free(&table->starts);
    free(table);
}

static int open_path(struct store *store, const char *path, struct stream **out, struct error *err)
{
    struct hbase_table *table = malloc(sizeof *table);
    if (!table)
        return error_no_memory(err);
    *table = (struct hbase_table){
        .stream = {.read_at = read_no_bytes, .identify = identify, .close = close_table},
        .hbase = CONTAINER_OF(store, struct hbase, store),
        .name = path};
    if (find_regions(table, err) < 0) {
        close_table(&table->stream);
        return error_status(err);
    }
    *out = &table->stream;
    return 0;
}

static int stat_path(struct store *store, const char *path, struct store_entry *out,
                     struct error *err)
{
    struct stream *table;
    *out = *path ? entry_of(0) : (struct store_entry){.kind = ENTRY_FOLDER};
    if (!*path)
        return 0;
    if (open_path(store, path, &table, err) < 0)
        return error_status(err);
    identify(table, &out->identity, err);
    close_table(table);
    return 0;
}

static int list(struct store *store, const char *path, store_visitor *visit, void *context,
                struct error *err)
{
    struct hbase *hbase = CONTAINER_OF(store, struct hbase, store);
    if (*path)
        return error_set(err, ENOTDIR, "%s/%s is not a folder", hbase->source.name, path);
    SCOPED_HTTP_REPLY reply = {0};
    SCOPED_ARENA arena = {0};
    if (hbase_call(hbase, (struct hbase_call){"GET", "", .resource = ""}, &reply, err) < 0)
        return error_status(err);
    struct store_entry entry = entry_of(GUESSED_REGIONS);
    struct protobuf reader = protobuf_of(buffer_text(&reply.body));
    int status = 0;
    while (status == 0 && protobuf_seek(&reader, LIST_TABLE)) {
        const char *name = arena_copy(&arena, reader.bytes);
        status = !name                       ? error_no_memory(err)
                 : hbase_is_table_name(name) ? visit(context, name, &entry)
                                             : hbase_garbled(hbase, "", err);
    }
    return reader.is_broken ? hbase_garbled(hbase, "", err) : status;
}

static void close_source(struct source *source)
{
    http_client_free(&((struct hbase *)source)->client);
    free(source);
}

static int open_source(const struct source_settings *settings, struct source **out,
                       struct error *err)
{
    struct hbase *hbase = malloc(sizeof *hbase);
    if (!hbase)
        return error_no_memory(err);
    *hbase = (struct hbase){.source = {.name = settings->name,
                                       .writable = settings->writable,
                                       .holds_tables = true,
                                       .store = &hbase->store,
                                       .deliver = hbase_deliver,
                                       .close = close_source},
                            .store = {.stat = stat_path, .list = list, .open = open_path},
                            .schema_lock = PTHREAD_MUTEX_INITIALIZER};
    bool is_secure = !strncmp(settings->url, "hbase+https:", 12);
    if (http_client_init(&hbase->client, settings, is_secure, DEFAULT_PORT, err) < 0) {
        close_source(&hbase->source);
        return error_status(err);
    }
    *out = &hbase->source;
    return 0;
}

const struct scheme hbase_scheme = {
    .names = {"hbase+http", "hbase+https"}, .has_keytab = true, .open = open_source};
