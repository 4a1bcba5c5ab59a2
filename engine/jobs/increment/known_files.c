#include "engine/jobs/increment/known_files.h"

#include "engine/jobs/increment/position.h"

void precedent_write(const struct precedent *precedent, struct buffer *out)
{
    buffer_append_varint(out, (uint64_t)precedent->first_month);
    buffer_append_varint(out, names_count(&precedent->columns));
    for (uint32_t place = 0; place < names_count(&precedent->columns); place++)
        buffer_append_sized(out, text_of(names_at(&precedent->columns, place)));
}

void known_file_write(const struct known_file *file, struct buffer *out)
{
    const uint64_t numbers[] = {file->identity.inode,
                                file->identity.size,
                                (uint64_t)file->identity.modified_nanos,
                                (uint64_t)file->identity.changed_nanos,
                                file->contents.length,
                                file->contents.opening,
                                file->given,
                                file->traits,
                                (uint64_t)file->gone_since};
    const struct text texts[] = {text_of(file->path), file->contents.hashes, file->prefix,
                                 file->header};
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        buffer_append_varint(out, numbers[i]);
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        buffer_append_sized(out, texts[i]);
}

static struct known_file take_file(struct position_reader *reader, struct arena *arena)
{
    struct known_file file = {.identity.inode = position_take_number(reader)};
    file.identity.size = position_take_number(reader);
    file.identity.modified_nanos = (int64_t)position_take_number(reader);
    file.identity.changed_nanos = (int64_t)position_take_number(reader);
    file.contents.length = position_take_number(reader);
    file.contents.opening = position_take_number(reader);
    file.given = position_take_number(reader);
    file.traits = (unsigned)position_take_number(reader);
    file.gone_since = (int64_t)position_take_number(reader);
    file.path = arena_copy(arena, position_take_bytes(reader));
    file.contents.hashes = position_take_bytes(reader);
    file.prefix = position_take_bytes(reader);
    file.header = position_take_bytes(reader);
    return file;
}

int known_files_read(struct text position, struct precedent *precedent, struct arena *arena,
                     struct buffer *files, struct error *err)
{
    struct position_reader reader = {position, false};
    if (!position.size)
        return 0;
    precedent->first_month = (int)position_take_number(&reader);
    for (uint64_t left = position_take_number(&reader); left && !reader.is_damaged; left--)
        if (names_add(&precedent->columns, position_take_bytes(&reader), err) < 0)
            return error_status(err);
    while (reader.rest.size && !reader.is_damaged) {
        struct known_file file = take_file(&reader, arena);
        buffer_append(files, &file, sizeof file);
    }
    return arena->failed || files->failed ? error_no_memory(err) : position_check(&reader, err);
}
