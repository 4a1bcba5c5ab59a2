/*
 * A tar file has no directory, so listing it reads all of it. Our own codecs decompress it, since
 * libarchive's check no checksum of gzip.
 */
#include "formats/stores/archive/directory.h"

#include "engine/base/limits.h"
#include "formats/codecs/compress.h"

#include <archive_entry.h>

/* With more members, going back to the start for each would take time by their square. */
enum { RECORD_BYTES = 512, MOST_READ_IN_PLACE = 4 };

static const struct codec *codec_of(const char *path)
{
    static const struct {
        const char *extension;
        const struct codec *codec;
    } kinds[] = {{"gz", &gzip_codec},   {"tgz", &gzip_codec},  {"zst", &zstd_codec},
                 {"tzst", &zstd_codec}, {"bz2", &bzip2_codec}, {"tbz2", &bzip2_codec},
                 {"xz", &xz_codec},     {"txz", &xz_codec},    {"lz4", &lz4_codec}};
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (name_has_extension(text_of(path), kinds[i].extension))
            return kinds[i].codec;
    return NULL;
}

/* Archives that were joined end to end are read whole, and so is every checksum. */
static int support_tar(struct archive *archive)
{
    int status = archive_read_support_format_tar(archive);
    return status ? status : archive_read_set_options(archive, "tar:read_concatenated_archives");
}

static struct unpacker *open_at(struct stream *stream, struct directory *directory, uint64_t offset,
                                bool is_shared, struct error *err)
{
    const struct codec *codec = codec_of(directory->path);
    uint64_t stored = directory->identity.size;
    struct packed_view view = {.begin = offset,
                               .size = codec ? INT64_MAX : stored - MIN(offset, stored),
                               .owns_unpacked = !is_shared};
    if (codec &&
        !(view.unpacked = is_shared ? directory_unpacked(directory, codec, err)
                                    : unpacked_new(codec, limit_unpacked(stored), NULL, err)))
        return NULL;
    return unpacker_open(stream, &view, support_tar, err);
}

static int add_entry(struct directory *directory, struct unpacker *unpacker,
                     struct archive_entry *entry, uint64_t *total, struct error *err)
{
    const char *name = archive_entry_pathname(entry);
    struct member member = {.size = (uint64_t)archive_entry_size(entry),
                            .place = (uint64_t)archive_read_header_position(unpacker->archive),
                            .is_link = archive_entry_filetype(entry) == AE_IFLNK ||
                                       archive_entry_hardlink(entry)};
    uint64_t most = limit_unpacked(directory->identity.size);
    if (member.size > most || (*total += member.size) > most)
        return error_set(err, EINVAL, TOO_MUCH_UNPACKED);
    if (directory->members.size + directory->paths.used_bytes > LIMIT_DIRECTORY_BYTES)
        return error_set(err, EINVAL, TOO_LONG_DIRECTORY);
    return member.is_link || archive_entry_filetype(entry) == AE_IFREG
               ? directory_add(directory, text_of(name ? name : ""), member, err)
               : 0;
}

static int list(struct stream *stream, struct directory *directory, struct error *err)
{
    SCOPED_UNPACKER *unpacker = open_at(stream, directory, 0, false, err);
    if (!unpacker)
        return error_status(err);
    struct archive_entry *entry;
    uint64_t total = 0;
    int status;
    while ((status = unpacker_next(unpacker, &entry, err)) > 0)
        if (add_entry(directory, unpacker, entry, &total, err) < 0)
            return error_status(err);
    /* The library takes a file that is cut between members for a whole one. */
    uint64_t end = (uint64_t)archive_read_header_position(unpacker->archive);
    return status == 0 && unpacker->position < end + RECORD_BYTES
               ? error_set(err, EINVAL, DAMAGED ": its closing record is missing")
               : status;
}

static struct unpacker *open_member(struct stream *stream, struct directory *directory,
                                    const struct member *member, struct error *err)
{
    bool is_shared = BUFFER_COUNT(&directory->members, struct member) > MOST_READ_IN_PLACE;
    struct unpacker *unpacker = open_at(stream, directory, member->place, is_shared, err);
    struct archive_entry *entry;
    if (unpacker && unpacker_next(unpacker, &entry, err) <= 0) {
        error_record(err, EINVAL, DAMAGED);
        unpacker_close(&unpacker);
    }
    return unpacker;
}

const struct archive_kind tar_kind = {.list = list, .open = open_member};
