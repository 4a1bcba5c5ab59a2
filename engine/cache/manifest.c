#include "engine/cache/manifest.h"

#include "engine/cache/signature.h"

/* So many small partials in a row, left by appends or new files, are made again as fewer. */
enum { MOST_SMALL_PARTIALS = 16 };

struct fitting {
    struct manifest *manifest;
    const struct scanner *scanner;
    struct key_table keys;  /* paths' hashes, and devices with inodes */
    struct buffer partials; /* const struct partial *: the first for each key */
};

static uint64_t hash_path(const struct input_file *file)
{
    return XXH3_64bits(file->path, strlen(file->path));
}

bool input_stamp_is_current(const struct input_stamp *input_stamp, const struct input_file *file)
{
    return input_stamp->identity.changed_nanos && input_stamp->path_hash == hash_path(file) &&
           !memcmp(&input_stamp->identity, &file->identity, sizeof file->identity);
}

struct input_stamp input_stamp_of(const struct context *context, const struct table_file *file)
{
    struct input_stamp input_stamp = {.path_hash = hash_path(file->input),
                                      .fingerprint = file->input->fingerprint,
                                      .identity = file->input->identity};
    if (!context->inputs_settled)
        input_stamp.identity.changed_nanos = 0;
    return input_stamp;
}

/* NULL after the last. */
static const struct partial *partial_after(const struct manifest *manifest, const void *at,
                                           size_t size)
{
    const char *next = (const char *)at + size;
    return next < manifest->bytes.data + manifest->bytes.size ? (const void *)next : NULL;
}

static void index_under(struct fitting *fitting, const void *key, size_t size,
                        const struct partial *partial)
{
    uint32_t id = key_table_add(&fitting->keys, (struct text){key, size});
    if (id == BUFFER_COUNT(&fitting->partials, void *))
        buffer_append(&fitting->partials, &partial, sizeof partial);
    fitting->partials.failed |= id == KEY_ABSENT;
}

static const struct partial *find_under(const struct fitting *fitting, uint64_t first,
                                        uint64_t second, size_t size)
{
    uint64_t key[2 + SLACK_BYTES / 8] = {first, second};
    uint32_t id = key_table_find(&fitting->keys, (struct text){(const char *)key, size});
    return id == KEY_ABSENT ? NULL : BUFFER_ITEMS(&fitting->partials, const struct partial *)[id];
}

/* A rotated log is found by its inode, and a file that was saved anew by its path. */
static const struct partial *find_partial(const struct fitting *fitting,
                                          const struct input_file *file)
{
    const struct partial *by_path = find_under(fitting, hash_path(file), 0, 8);
    if (by_path && partial_first_input_stamp(by_path)->identity.inode == file->identity.inode)
        return by_path;
    const struct partial *by_inode =
        find_under(fitting, file->identity.device, file->identity.inode, 16);
    return by_inode ? by_inode : by_path;
}

static void offer(struct fitting *fitting, struct stretch stretch)
{
    const struct partial *partial = stretch.kept;
    if (disk_cache_has(fitting->scanner->context->engine->disk_cache,
                       manifest_header(fitting->manifest)->packs[partial->pack]))
        buffer_append(&fitting->manifest->stretches, &stretch, sizeof stretch);
}

/* Returns how many files the partial takes, or 1 if it does not fit. */
static uint32_t match_whole(struct fitting *fitting, const struct partial *partial, uint32_t first)
{
    const struct scanner *scanner = fitting->scanner;
    const struct input_stamp *input_stamp = partial_first_input_stamp(partial);
    struct stretch stretch = {.first_part = first, .kept = partial};
    for (uint32_t left = partial->input_stamp_count; left; stretch.part_count++) {
        if (first + stretch.part_count == scanner->table->count)
            return 1;
        const struct table_file *file = &scanner->table->files[first + stretch.part_count];
        if (!scanner_reads(scanner, file))
            continue;
        if (input_stamp->place != stretch.part_count || file->input->access == ACCESS_LIVE ||
            input_stamp->identity.size != file->input->identity.size ||
            input_stamp->signature != signature_of_file(scanner, file))
            return 1;
        stretch.weight += scanner_weigh(scanner, file);
        input_stamp = input_stamp_next(input_stamp);
        left--;
    }
    offer(fitting, stretch);
    return stretch.part_count;
}

bool range_suits_size(struct range_end end, const struct extent *extents, uint32_t count,
                      uint64_t old_size, uint64_t size)
{
    uint64_t reach = end.stopped_at;
    for (uint32_t i = 0; i < count; i++)
        reach = MAX(reach, extents[i].end);
    return size == old_size || (size > old_size && end.outlasts_growth) ||
           (!end.is_last && reach < MIN(size, old_size));
}

static bool suits_size(const struct partial *partial, uint64_t size)
{
    const struct input_stamp *stamp = partial_first_input_stamp(partial);
    return range_suits_size(
        (struct range_end){partial->stopped_at, partial->is_last, partial->outlasts_growth},
        input_stamp_extents(stamp), stamp->extent_count, stamp->identity.size, size);
}

static void match_ranges(struct fitting *fitting, const struct partial *partial, uint32_t place)
{
    const struct table_file *file = &fitting->scanner->table->files[place];
    const struct input_stamp *first = partial_first_input_stamp(partial);
    uint64_t size = file->input->identity.size;
    if (file->input->access != ACCESS_ANYWHERE || input_file_is_decoded(file->input) ||
        first->signature != signature_of_file(fitting->scanner, file))
        return;
    for (; partial && partial_first_input_stamp(partial)->path_hash == first->path_hash;
         partial = partial_after(fitting->manifest, partial, partial->size)) {
        bool is_last = partial->is_last && size == first->identity.size;
        if (suits_size(partial, size))
            offer(fitting, (struct stretch){.first_part = place,
                                            .begin = partial->begin,
                                            .end = is_last ? UINT64_MAX : partial->stopped_at,
                                            .weight = partial->stopped_at - partial->begin,
                                            .kept = partial});
    }
}

static void drop_small_partials(struct manifest *manifest, uint64_t small_bytes)
{
    struct stretch *stretches = BUFFER_ITEMS(&manifest->stretches, struct stretch);
    size_t count = BUFFER_COUNT(&manifest->stretches, struct stretch), kept = 0, small_count = 0;
    for (size_t i = 0; i <= count; i++) {
        bool is_small = i < count && stretches[i].weight < small_bytes;
        kept -= !is_small && small_count >= MOST_SMALL_PARTIALS ? small_count : 0;
        small_count = is_small ? small_count + 1 : 0;
        if (i < count)
            stretches[kept++] = stretches[i];
    }
    manifest->stretches.size = kept * sizeof *stretches;
    for (size_t i = 0; i < kept; i++) {
        const struct partial *partial = stretches[i].kept;
        manifest->live_bytes[partial->pack] += partial->pack_bytes;
    }
}

void manifest_open(struct manifest *manifest, struct cache_key key, const struct scanner *scanner)
{
    if (!disk_cache_read(scanner->context->engine->disk_cache, key, &manifest->bytes))
        return;
    struct fitting fitting = {.manifest = manifest, .scanner = scanner};
    for (const struct partial *partial =
             partial_after(manifest, manifest->bytes.data, sizeof(struct manifest_header));
         partial; partial = partial_after(manifest, partial, partial->size)) {
        index_under(&fitting, &partial_first_input_stamp(partial)->path_hash, 8, partial);
        index_under(&fitting, &partial_first_input_stamp(partial)->identity, 16, partial);
    }
    for (uint32_t place = 0; place < scanner->table->count && !fitting.partials.failed;) {
        const struct table_file *file = &scanner->table->files[place];
        const struct partial *partial =
            scanner_reads(scanner, file) ? find_partial(&fitting, file->input) : NULL;
        if (partial && !partial->is_whole)
            match_ranges(&fitting, partial, place);
        place += partial && partial->is_whole ? match_whole(&fitting, partial, place) : 1;
    }
    drop_small_partials(manifest, scanner->small_bytes / 2);
    key_table_free(&fitting.keys);
    buffer_free(&fitting.partials);
}

void manifest_free(struct manifest *manifest)
{
    buffer_free(&manifest->bytes);
    buffer_free(&manifest->stretches);
}
