/*
 * libarchive reaches a member only by visiting each one before it, which takes time by the square
 * of their number. So the central directory is read here, and the library is shown one member.
 */
#include "formats/stores/archive/directory.h"

#include "engine/base/limits.h"
#include "engine/base/utf8.h"

#include <inttypes.h>
#include <isa-l/crc.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <uniconv.h>

/* The records' fixed sizes, from PKWARE's APPNOTE. */
enum { LOCAL_BYTES = 30, CENTRAL_BYTES = 46, END_BYTES = 22, LOCATOR_BYTES = 20, END64_BYTES = 56 };
enum { MOST_COMMENT_BYTES = 65535 };
enum {
    FLAG_ENCRYPTED = 1,
    FLAG_SIZES_FOLLOW = 8,
    EXTRA_ZIP64 = 1,
    EXTRA_UNICODE_PATH = 0x7075,
    HOST_UNIX = 3
};

static int damaged(uint64_t offset, struct error *err)
{
    return error_set(err, EINVAL, DAMAGED " at byte %" PRIu64, offset);
}

static int read_range(struct stream *stream, uint64_t offset, size_t size, struct buffer *out,
                      struct error *err)
{
    out->size = 0;
    if (!buffer_reserve(out, size))
        return error_no_memory(err);
    ssize_t got = size ? stream->read_at(stream, out->data, size, offset, err) : 0;
    out->size = (size_t)MAX(got, 0);
    return got < 0 ? (int)got : out->size < size ? damaged(offset, err) : 0;
}

struct central {
    uint64_t offset, size, count;
    uint64_t shift; /* the size of what was put before the archive, as in a self-extracting one */
};

/*
 * Only zeros may follow the last record, as bsdtar writes them to a pipe. Otherwise a cut archive
 * could pass for one that it holds.
 */
static ptrdiff_t find_end(struct text tail, bool *is_padded)
{
    size_t unpadded = tail.size;
    while (unpadded && !tail.data[unpadded - 1])
        unpadded--;
    for (ptrdiff_t at = (ptrdiff_t)tail.size - END_BYTES; at >= 0; at--) {
        size_t end = (size_t)at + END_BYTES + load_u16(tail.data + at + 20);
        *is_padded = end < tail.size;
        if (!memcmp(tail.data + at, "PK\5\6", 4) && end >= unpadded && end <= tail.size)
            return at;
    }
    return -1;
}

static int find_central(struct stream *stream, uint64_t length, struct central *out,
                        struct error *err)
{
    SCOPED_BUFFER tail = {0};
    size_t size = MIN(length, MOST_COMMENT_BYTES + END_BYTES + LOCATOR_BYTES + END64_BYTES);
    if (read_range(stream, length - size, size, &tail, err) < 0)
        return error_status(err);
    bool is_padded = false;
    ptrdiff_t at = find_end(buffer_text(&tail), &is_padded);
    if (at < 0)
        return error_set(err, EINVAL, DAMAGED ": no zip directory ends at byte %" PRIu64, length);
    const char *end = tail.data + at;
    uint32_t disk = load_u16(end + 4);
    *out = (struct central){load_u32(end + 16), load_u32(end + 12), load_u16(end + 10), 0};
    if (at >= LOCATOR_BYTES + END64_BYTES && !memcmp(end - LOCATOR_BYTES, "PK\6\7", 4)) {
        end -= LOCATOR_BYTES + END64_BYTES;
        disk = load_u32(end + 16);
        *out = (struct central){load_u64(end + 48), load_u64(end + 40), load_u64(end + 32), 0};
    }
    uint64_t end_offset = length - size + (uint64_t)(end - tail.data);
    if (disk)
        return error_set(err, EINVAL, "the archive is split over several files; unpack it first");
    if (out->size > end_offset || out->offset > end_offset - out->size)
        return damaged(end_offset, err);
    if (out->size > LIMIT_DIRECTORY_BYTES)
        return error_set(err, EINVAL, TOO_LONG_DIRECTORY);
    out->shift = end_offset - out->size - out->offset;
    out->offset += out->shift;
    return is_padded && out->shift ? damaged(end_offset, err) : 0;
}

/* What the extra field of that kind holds; or nothing. */
static struct text find_extra(struct text extras, uint16_t kind)
{
    for (const char *header, *body;
         (header = text_take(&extras, 4)) && (body = text_take(&extras, load_u16(header + 2)));)
        if (load_u16(header) == kind)
            return (struct text){body, load_u16(header + 2)};
    return (struct text){0};
}

/* The numbers that are too large for their fields follow in an extra one. */
static void read_large_numbers(struct text extra, struct member *member)
{
    uint64_t *numbers[] = {&member->size, &member->packed_size, &member->place};
    for (size_t i = 0; i < COUNT_OF(numbers) && extra.size >= 8; i++)
        if (*numbers[i] == UINT32_MAX)
            *numbers[i] = load_u64(text_take(&extra, 8));
}

/* The field has a version, and the checksum of the name that it was made for. */
static struct text unicode_name(struct text extra, struct text name)
{
    const char *header = text_take(&extra, 5);
    return header && *header == 1 && extra.size &&
                   load_u32(header + 1) == crc32_gzip_refl(0, (const uint8_t *)name.data, name.size)
               ? extra
               : name;
}

/* Many programs write UTF-8 without its flag, so any name that is valid as that is taken as it. */
static int add_member(struct directory *directory, struct text name, struct member member,
                      struct error *err)
{
    if (utf8_valid_prefix(name) == name.size)
        return directory_add(directory, name, member, err);
    size_t size = 0;
    char *converted = (char *)u8_conv_from_encoding("CP437", iconveh_question_mark, name.data,
                                                    name.size, NULL, NULL, &size);
    int status = converted ? directory_add(directory, (struct text){converted, size}, member, err)
                           : error_from_errno(err, "convert", "a member's name");
    free(converted);
    return status;
}

static int add_record(struct directory *directory, const char *record, uint64_t shift,
                      struct error *err)
{
    struct text name = {record + CENTRAL_BYTES, load_u16(record + 28)};
    struct member member = {.flags = load_u16(record + 8),
                            .method = load_u16(record + 10),
                            .checksum = load_u32(record + 16),
                            .packed_size = load_u32(record + 20),
                            .size = load_u32(record + 24),
                            .place = load_u32(record + 42),
                            .is_link = record[5] == HOST_UNIX && S_ISLNK(load_u16(record + 40)),
                            .is_encrypted = load_u16(record + 8) & FLAG_ENCRYPTED};
    struct text extras = {name.data + name.size, load_u16(record + 30)};
    read_large_numbers(find_extra(extras, EXTRA_ZIP64), &member);
    name = unicode_name(find_extra(extras, EXTRA_UNICODE_PATH), name);
    member.place += shift;
    bool is_folder = !member.size && name.size &&
                     (name.data[name.size - 1] == '/' || name.data[name.size - 1] == '\\');
    return is_folder ? 0 : add_member(directory, name, member, err);
}

static int list(struct stream *stream, struct directory *directory, struct error *err)
{
    SCOPED_BUFFER records = {0};
    struct central central = {0};
    if (find_central(stream, directory->identity.size, &central, err) < 0 ||
        read_range(stream, central.offset, central.size, &records, err) < 0)
        return error_status(err);
    uint64_t count = 0;
    for (size_t at = 0, size; at < records.size; at += size, count++) {
        const char *record = records.data + at;
        size = (size_t)CENTRAL_BYTES + load_u16(record + 28) + load_u16(record + 30) +
               load_u16(record + 32);
        if (size > records.size - at || memcmp(record, "PK\1\2", 4) != 0)
            return damaged(central.offset + at, err);
        if (add_record(directory, record, central.shift, err) < 0)
            return error_status(err);
    }
    /* Some programs let the count wrap around. */
    return (uint16_t)count == (uint16_t)central.count ? 0 : damaged(central.offset, err);
}

/* The member's own header may lack its sizes and checksum. This one has the directory's. */
static size_t write_header(const struct member *member, char *header)
{
    enum { VERSION_ZIP64 = 45, EXTRA_BYTES = 20 };
    char *to = store_u16(mempcpy(header, "PK\3\4", 4), VERSION_ZIP64);
    to = store_u16(store_u16(to, member->flags & ~FLAG_SIZES_FOLLOW), member->method);
    to = store_u32(store_u32(to, 0), member->checksum);
    to = store_u32(store_u32(to, UINT32_MAX), UINT32_MAX);
    to = store_u16(store_u16(to, 1), EXTRA_BYTES);
    *to++ = 'm';
    to = store_u16(store_u16(to, EXTRA_ZIP64), EXTRA_BYTES - 4);
    return (size_t)(store_u64(store_u64(to, member->size), member->packed_size) - header);
}

static struct unpacker *open_member(struct stream *stream, struct directory *directory,
                                    const struct member *member, struct error *err)
{
    SCOPED_BUFFER local = {0};
    uint64_t length = directory->identity.size;
    if (read_range(stream, MIN(member->place, length), LOCAL_BYTES, &local, err) < 0)
        return NULL;
    struct packed_view view = {.begin = member->place + LOCAL_BYTES + load_u16(local.data + 26) +
                                        load_u16(local.data + 28)};
    if (memcmp(local.data, "PK\3\4", 4) != 0 || view.begin > length) {
        damaged(member->place, err);
        return NULL;
    }
    view.size = length - view.begin;
    view.prelude_size = write_header(member, view.prelude);
    struct archive_entry *entry;
    struct unpacker *unpacker =
        unpacker_open(stream, &view, archive_read_support_format_zip_streamable, err);
    if (unpacker && unpacker_next(unpacker, &entry, err) <= 0) {
        damaged(member->place, err);
        unpacker_close(&unpacker);
    }
    return unpacker;
}

const struct archive_kind zip_kind = {.list = list, .open = open_member};
