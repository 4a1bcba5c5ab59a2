#include "formats/stores/archive/directory.h"

#include <archive_entry.h>

static struct unpacker *open_whole(struct stream *stream, const struct directory *directory,
                                   struct error *err)
{
    return unpacker_open(stream, &(struct packed_view){.size = directory->identity.size},
                         archive_read_support_format_7zip, err);
}

static int list(struct stream *stream, struct directory *directory, struct error *err)
{
    SCOPED_UNPACKER *unpacker = open_whole(stream, directory, err);
    if (!unpacker)
        return error_status(err);
    struct archive_entry *entry;
    int status;
    while ((status = unpacker_next(unpacker, &entry, err)) > 0) {
        const char *name = archive_entry_pathname(entry);
        struct member member = {.size = (uint64_t)archive_entry_size(entry),
                                .place = unpacker->entries_read - 1,
                                .is_link = archive_entry_filetype(entry) == AE_IFLNK,
                                .is_encrypted = archive_entry_is_encrypted(entry)};
        /* What 7z packs from a pipe has no name, and unpacks to the archive's own. */
        struct text stem = text_of(path_base(directory->path));
        stem.size -= strlen(".7z");
        if (archive_entry_filetype(entry) != AE_IFDIR &&
            directory_add(directory, name && *name ? text_of(name) : stem, member, err) < 0)
            return error_status(err);
    }
    return status;
}

static struct unpacker *open_member(struct stream *stream, struct directory *directory,
                                    const struct member *member, struct error *err)
{
    struct unpacker *unpacker = directory_take_unpacker(directory, member->place);
    if (!unpacker && !(unpacker = open_whole(stream, directory, err)))
        return NULL;
    unpacker->stream = stream;
    /* libarchive does not tell it. This is what 7-Zip's highest level uses. */
    unpacker->window_bytes = 64 * MIB;
    for (struct archive_entry *entry; unpacker && unpacker->entries_read <= member->place;) {
        if (unpacker_next(unpacker, &entry, err) <= 0) {
            error_record(err, EINVAL, DAMAGED);
            unpacker_close(&unpacker);
        }
    }
    return unpacker;
}

const struct archive_kind seven_zip_kind = {.list = list, .open = open_member, .is_solid = true};
