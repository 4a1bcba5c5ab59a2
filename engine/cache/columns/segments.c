#include "engine/cache/columns/segments.h"

#include "engine/base/credentials.h"
#include "engine/base/version.h"
#include "engine/cache/recall.h"
#include "engine/values/encoding.h"

struct segments_header {
    struct input_stamp stamp;
    uint64_t segment_bytes;
};

bool file_has_cached_columns(const struct context *context, const struct table_file *file)
{
    const struct input_file *input = file->input;
    uint64_t cell = cell_bytes(context->engine);
    return file->verdict == FILE_READ && input->format->caches_columns &&
           input->access != ACCESS_LIVE &&
           input->identity.size * (input->compression ? 4 : 1) >= cell / 16 &&
           (!file_is_sequential(file) || file->data_offset < cell);
}

/* It leaves the source out, so that a file is the same whether or not its folder was named. */
static struct cache_key reading_of(const struct context *context, const struct table *table,
                                   const struct table_file *file)
{
    const struct input_file *input = file->input;
    const struct query *query = table->query;
    const struct text parts[] = {text_of(SIFTFS_BUILD),
                                 credentials_text(credentials_current()),
                                 text_of(query->reading + strlen(query->source)),
                                 file->column_map->encoded,
                                 table_file_dialects(file),
                                 text_of(input->compression ? input->compression->extension : ""),
                                 text_of(input->declared_encoding)};
    struct cache_key key = {{cell_bytes(context->engine), file->data_offset}};
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        key = cache_key_extend(key, parts[i]);
    return cache_key_of_trust(key, context->engine);
}

static struct cache_key key_by_path(const struct file_segments *self,
                                    const struct input_file *input)
{
    return cache_key_extend(cache_key_extend(self->reading, text_of("path")), text_of(input->path));
}

static struct cache_key key_by_inode(const struct file_segments *self,
                                     const struct input_file *input)
{
    struct cache_key key = self->reading;
    cache_key_add(&key, (uint64_t[]){input->identity.device, input->identity.inode},
                  2 * sizeof(uint64_t));
    return key;
}

static bool load(struct file_segments *self, struct disk_cache *disk_cache, struct cache_key key)
{
    SCOPED_BUFFER bytes = {0};
    struct segments_header header;
    if (!disk_cache_read(disk_cache, key, &bytes))
        return false;
    memcpy(&header, bytes.data, sizeof header);
    const char *extents = bytes.data + sizeof header + header.segment_bytes;
    self->stamp = header.stamp;
    self->segments.size = self->extents.size = 0;
    buffer_append(&self->segments, bytes.data + sizeof header, header.segment_bytes);
    buffer_append_text(&self->extents, text_between(extents, bytes.data + bytes.size));
    if (self->segments.failed || self->extents.failed)
        file_segments_free(self);
    return true;
}

void file_segments_load(struct file_segments *self, const struct context *context,
                        const struct table *table, const struct table_file *file)
{
    struct disk_cache *disk_cache = context->engine->disk_cache;
    const struct input_file *input = file->input;
    self->reading = reading_of(context, table, file);
    bool is_found = load(self, disk_cache, key_by_path(self, input));
    if (file_is_sequential(file) && !input_stamp_is_current(&self->stamp, input))
        file_segments_free(self);
    else if (!is_found || !identity_is_same_file(&self->stamp.identity, &input->identity))
        load(self, disk_cache, key_by_inode(self, input));
}

void file_segments_store(const struct file_segments *self, const struct context *context,
                         const struct table_file *file)
{
    SCOPED_BUFFER bytes = {0};
    struct segments_header header = {self->stamp, self->segments.size};
    buffer_append(&bytes, &header, sizeof header);
    buffer_append_text(&bytes, buffer_text(&self->segments));
    buffer_append_text(&bytes, buffer_text(&self->extents));
    if (bytes.failed || self->segments.failed || self->extents.failed)
        return;
    struct disk_cache *disk_cache = context->engine->disk_cache;
    disk_cache_write(disk_cache, key_by_path(self, file->input), buffer_text(&bytes));
    if (!file_is_sequential(file))
        disk_cache_write(disk_cache, key_by_inode(self, file->input), buffer_text(&bytes));
}

void file_segments_free(struct file_segments *self)
{
    buffer_free(&self->segments);
    buffer_free(&self->extents);
}

int segment_holds(const struct file_segments *self, size_t cell, struct table_file *file,
                  struct engine *engine, struct error *err)
{
    if (input_stamp_is_current(&self->stamp, file->input))
        return 1;
    const struct segment *segment = segment_at(self, cell);
    const struct extent *extents = segment_extents(self, segment);
    uint64_t old_size = self->stamp.identity.size, size = file->input->identity.size;
    struct range_end end = {segment->stopped_at, segment->is_last, segment->outlasts_growth};
    /* Whether an open last line is a record depends on how recent the file is. */
    if ((end.is_last && !end.outlasts_growth) ||
        !range_suits_size(end, extents, segment->extent_count, old_size, size))
        return 0;
    return input_stamp_holds(&self->stamp, extents, segment->extent_count, file, engine, err);
}

struct cache_key segment_column_key(const struct segment *segment, uint32_t column,
                                    const struct expr *member)
{
    struct cache_key key = segment->key;
    cache_key_add(&key, &column, sizeof column);
    for (; member && member->op == OP_MEMBER; member = member->args.items[0]) {
        struct value_room room;
        cache_key_add(&key, &(bool){value_is_text(member->value)}, sizeof(bool));
        key = cache_key_extend(key, value_text(member->value, &room));
    }
    return key;
}

struct cache_key segment_refusal_key(struct cache_key column_key)
{
    return cache_key_extend(column_key, text_of("refused"));
}
