/* Remembers what the heads of a source's files showed, in one entry on the disk cache. */
#include "engine/cache/disk_cache.h"
#include "engine/cache/reuse.h"

/* The entry holds the number of heads, the heads, and then each text after its size. */
struct cached_head {
    struct {
        uint64_t path_hash;
        struct identity identity;
    } file;
    uint64_t fingerprint, data_offset;
    uint32_t encoded_map, dialects; /* among the texts */
};

struct cached_heads {
    struct buffer items;
    struct key_table files; /* numbered as the items are */
    struct key_table texts;
    bool failed;
};

static void heads_free(struct cached_heads *heads)
{
    buffer_free(&heads->items);
    key_table_free(&heads->files);
    key_table_free(&heads->texts);
}
#define SCOPED_HEADS __attribute__((cleanup(heads_free))) struct cached_heads

static struct text head_key(const struct cached_head *head)
{
    return (struct text){(const char *)&head->file, sizeof head->file};
}

static struct cached_head head_of(const struct table_file *file)
{
    const struct input_file *input = file->input;
    return (struct cached_head){
        .file = {XXH3_64bits(input->path, strlen(input->path)), input->identity},
        .fingerprint = input->fingerprint,
        .data_offset = file->data_offset};
}

static void heads_read(struct cached_heads *heads, struct disk_cache *disk_cache,
                       struct cache_key key)
{
    SCOPED_BUFFER bytes = {0};
    if (!disk_cache_read(disk_cache, key, &bytes))
        return;
    size_t count = load_u64(bytes.data);
    buffer_append(&heads->items, bytes.data + 8, count * sizeof(struct cached_head));
    heads->failed = heads->items.failed;
    for (size_t i = 0; i < count && !heads->failed; i++)
        heads->failed =
            key_table_add(&heads->files,
                          head_key(BUFFER_ITEMS(&heads->items, struct cached_head) + i)) != i;
    for (const char *from = bytes.data + 8 + heads->items.size;
         from < bytes.data + bytes.size && !heads->failed;) {
        size_t size = varint_take(&from);
        heads->failed = key_table_add(&heads->texts, (struct text){from, size}) == KEY_ABSENT;
        from += size;
    }
}

static const struct cached_head *heads_find(const struct cached_heads *heads,
                                            const struct table_file *file)
{
    struct cached_head wanted = head_of(file);
    uint32_t id = heads->failed ? KEY_ABSENT : key_table_find(&heads->files, head_key(&wanted));
    return id == KEY_ABSENT ? NULL : BUFFER_ITEMS(&heads->items, struct cached_head) + id;
}

static void heads_add(struct cached_heads *heads, struct cached_head head, struct text encoded_map,
                      struct text dialects)
{
    head.encoded_map = key_table_add(&heads->texts, encoded_map);
    head.dialects = key_table_add(&heads->texts, dialects);
    heads->failed |= head.encoded_map == KEY_ABSENT || head.dialects == KEY_ABSENT;
    buffer_append(&heads->items, &head, sizeof head);
}

static void heads_write(const struct cached_heads *heads, struct disk_cache *disk_cache,
                        struct cache_key key)
{
    SCOPED_BUFFER bytes = {0};
    buffer_append(&bytes, &(uint64_t){BUFFER_COUNT(&heads->items, struct cached_head)}, 8);
    buffer_append_text(&bytes, buffer_text(&heads->items));
    for (uint32_t id = 0; id < heads->texts.count; id++) {
        buffer_append_varint(&bytes, key_table_key(&heads->texts, id).size);
        buffer_append_text(&bytes, key_table_key(&heads->texts, id));
    }
    if (!bytes.failed && !heads->failed && !heads->items.failed)
        disk_cache_write(disk_cache, key, buffer_text(&bytes));
}

/* `probed` flags the files whose heads have just been read. Files that are gone are forgotten. */
static void rewrite(const struct cached_heads *old, const struct table *table, const char *probed,
                    struct disk_cache *disk_cache, struct cache_key key)
{
    SCOPED_HEADS heads = {0};
    for (uint32_t place = 0; place < table->count; place++) {
        const struct table_file *file = &table->files[place];
        const struct cached_head *head = probed[place] ? NULL : heads_find(old, file);
        /* A head that names its own encoding changes how the file is opened, so it is read anew. */
        if (probed[place] && !*file->input->declared_encoding)
            heads_add(&heads, head_of(file), file->column_map->encoded, table_file_dialects(file));
        else if (head)
            heads_add(&heads, *head, key_table_key(&old->texts, head->encoded_map),
                      key_table_key(&old->texts, head->dialects));
    }
    heads_write(&heads, disk_cache, key);
}

int file_schemas_probe(struct context *context, struct table *table, bool thorough,
                       struct error *err)
{
    if (!context->inputs_settled || context->is_transient)
        return table_probe(context, table, thorough, err);
    struct cache_key key =
        cache_key_extend(cache_key_of_reading(table->query), text_of("file_schemas"));
    SCOPED_HEADS heads = {0};
    SCOPED_BUFFER probed = {0};
    heads_read(&heads, context->engine->disk_cache, key);
    for (struct table_file *file = table->files; file < table->files + table->count; file++) {
        const struct cached_head *head =
            table_needs_head(file, thorough) ? heads_find(&heads, file) : NULL;
        if (head) {
            file->input->fingerprint = head->fingerprint;
            file->data_offset = head->data_offset;
            if (table_set_encoded_file_schema(table, file,
                                              key_table_key(&heads.texts, head->encoded_map),
                                              key_table_key(&heads.texts, head->dialects), err) < 0)
                return error_status(err);
        }
        buffer_append_byte(&probed, (char)table_needs_head(file, thorough));
    }
    if (buffer_check(&probed, err) < 0 || table_probe(context, table, thorough, err) < 0)
        return error_status(err);
    if (memchr(probed.data, true, probed.size))
        rewrite(&heads, table, probed.data, context->engine->disk_cache, key);
    return 0;
}
