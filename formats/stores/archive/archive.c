#include "formats/stores/archive/archive.h"

#include "engine/base/hash.h"

#include <stdlib.h>

struct member_stream {
    struct stream base;
    const struct open_archive *archive;
    struct open_archive own; /* that, unless it is borrowed */
    const struct member *member;
    struct unpacker *unpacker; /* made at the first read */
    uint64_t position;
};

int archive_enter(const struct contained *place, struct open_archive *out, struct error *err)
{
    const char *path = arena_copy(&out->arena, text_of(place->path));
    if (!path)
        return error_no_memory(err);
    if (place->store->open(place->store, path, &out->stream, err) < 0 ||
        !(out->directory = directory_get(place, out->stream, err)))
        return error_status(err);
    return 0;
}

int archive_reenter(const struct open_archive *archive, struct open_archive *out, struct error *err)
{
    const char *path = archive->directory->path;
    out->directory = directory_share(archive->directory);
    return archive->stream->reopen(archive->stream, path, path, &out->stream, err);
}

void archive_leave(struct open_archive *archive)
{
    directory_release(&archive->directory);
    stream_close(&archive->stream);
    arena_free(&archive->arena);
}

/* It changes whenever the archive's does. */
static struct identity identity_of(struct identity archive, const struct member *member)
{
    uint64_t parts[] = {archive.inode, archive.size, member->place};
    archive.inode = XXH3_64bits(parts, sizeof parts);
    archive.size = member->size;
    return archive;
}

struct store_entry archive_file_entry(const struct directory *directory,
                                      const struct member *member)
{
    return (struct store_entry){.kind = member->is_link ? ENTRY_OTHER : ENTRY_FILE,
                                .access = ACCESS_ONWARDS,
                                .is_link = member->is_link,
                                .identity = identity_of(directory->identity, member)};
}

static struct store_entry entry_of(const struct directory *directory, const struct member *member,
                                   bool is_folder)
{
    return is_folder ? (struct store_entry){.kind = ENTRY_FOLDER, .identity = directory->identity}
                     : archive_file_entry(directory, member);
}

const struct member *archive_find_file(const struct directory *directory, const char *path)
{
    const struct member *member = directory_seek(directory, path);
    return member < directory_end(directory) && !strcmp(member->path, path) ? member : NULL;
}

static int absent(const struct contained *place, struct error *err)
{
    return error_set(err, ENOENT, "%s has no member \"%s\"", place->path,
                     excerpt_of(text_of(place->inner)).text);
}

static int stat_member(const struct contained *place, struct store_entry *out, struct error *err)
{
    SCOPED_ARCHIVE archive = {0};
    if (archive_enter(place, &archive, err) < 0)
        return error_status(err);
    const struct member *member = directory_seek(archive.directory, place->inner);
    bool is_file = archive_find_file(archive.directory, place->inner);
    if (!is_file &&
        (member == directory_end(archive.directory) || !member_below(member, place->inner)))
        return absent(place, err);
    *out = entry_of(archive.directory, member, !is_file);
    return 0;
}

static int list(const struct contained *place, store_visitor *visit, void *context,
                struct error *err)
{
    SCOPED_ARCHIVE archive = {0};
    int status = archive_enter(place, &archive, err);
    if (status < 0)
        return status;
    const struct member *member = directory_seek(archive.directory, place->inner);
    struct text previous = {0};
    for (const char *below; status == 0 && member < directory_end(archive.directory) &&
                            (below = member_below(member, place->inner));
         member++) {
        struct text name = {below, strcspn(below, "/")};
        if (text_equal(name, previous))
            continue;
        previous = name;
        struct store_entry entry = entry_of(archive.directory, member, below[name.size]);
        const char *copy = arena_copy(&archive.arena, name);
        status = copy ? visit(context, copy, &entry) : error_no_memory(err);
    }
    return previous.size || !*place->inner ? status : absent(place, err);
}

static int unpack(struct member_stream *self, char *to, size_t size, struct error *err)
{
    for (ssize_t got = 1; size; to += got, size -= (size_t)got, self->position += (uint64_t)got)
        if ((got = unpacker_read(self->unpacker, to, size, err)) <= 0)
            return error_set(err, EINVAL, DAMAGED ": the member is shorter than it says");
    /* Only a read past the end has the checksum checked. */
    if (self->position == self->member->size && unpacker_read(self->unpacker, &(char){0}, 1, err))
        return error_set(err, EINVAL, DAMAGED ": the member is longer than it says");
    return 0;
}

static ssize_t read_at(struct stream *stream, void *to, size_t size, uint64_t offset,
                       struct error *err)
{
    struct member_stream *self = (struct member_stream *)stream;
    struct directory *directory = self->archive->directory;
    size = offset < self->member->size ? MIN(size, self->member->size - offset) : 0;
    if (!size)
        return 0;
    if (offset < self->position || !self->unpacker) {
        unpacker_close(&self->unpacker);
        self->position = 0;
        self->unpacker = directory->kind->open(self->archive->stream, directory, self->member, err);
    }
    int status = self->unpacker ? 0 : error_status(err);
    while (status == 0 && self->position < offset)
        status = unpack(self, to, MIN(size, offset - self->position), err);
    if (status == 0 && (status = unpack(self, to, size, err)) == 0)
        return (ssize_t)size;
    unpacker_close(&self->unpacker);
    return status;
}

static int identify(struct stream *stream, struct identity *out, struct error *err)
{
    const struct member_stream *self = (struct member_stream *)stream;
    if (self->archive->stream->identify(self->archive->stream, out, err) < 0)
        return error_status(err);
    *out = identity_of(*out, self->member);
    return 0;
}

static void close_member(struct stream *stream)
{
    struct member_stream *self = (struct member_stream *)stream;
    if (self->unpacker && self->archive->directory->kind->is_solid)
        directory_keep_unpacker(self->archive->directory, self->unpacker);
    else
        unpacker_close(&self->unpacker);
    archive_leave(&self->own);
    free(self);
}

int archive_open_member(const struct open_archive *archive, const struct member *member,
                        const char *label, struct stream **out, struct error *err)
{
    if (member->is_encrypted)
        return error_set(err, EINVAL, "%s: " ENCRYPTED, label);
    if (member->is_duplicate)
        return error_set(err, EINVAL, "%s: the archive has two members of this name", label);
    /* An empty member is never read, so its checksum is seen to here. */
    if (!member->size && member->checksum)
        return error_set(err, EINVAL, "%s: " DAMAGED, label);
    struct member_stream *self = malloc(sizeof *self);
    if (!self)
        return error_no_memory(err);
    *self =
        (struct member_stream){{.read_at = read_at, .identify = identify, .close = close_member},
                               archive,
                               .member = member};
    *out = &self->base;
    return 0;
}

static int reopen(struct stream *stream, const char *own_path, const char *path,
                  struct stream **out, struct error *err);

/* Takes over the archive. */
static int open_in(struct open_archive *archive, const struct contained *place, struct stream **out,
                   struct error *err)
{
    const struct member *member = archive_find_file(archive->directory, place->inner);
    if (!member || member->is_link)
        return absent(place, err);
    if (archive_open_member(archive, member, place->whole_path, out, err) < 0)
        return error_status(err);
    struct member_stream *self = (struct member_stream *)*out;
    self->base.reopen = archive->stream->reopen ? reopen : NULL;
    self->own = *archive;
    self->archive = &self->own;
    *archive = (struct open_archive){0};
    return 0;
}

static int reopen(struct stream *stream, const char *own_path, const char *path,
                  struct stream **out, struct error *err)
{
    const struct member_stream *self = (struct member_stream *)stream;
    SCOPED_ARCHIVE archive = {0};
    struct contained place = {.path = self->own.directory->path,
                              .inner = path + strlen(own_path) - strlen(self->member->path),
                              .whole_path = path};
    return archive_reenter(&self->own, &archive, err) < 0 ? error_status(err)
                                                          : open_in(&archive, &place, out, err);
}

static int open_member(const struct contained *place, struct stream **out, struct error *err)
{
    SCOPED_ARCHIVE archive = {0};
    return archive_enter(place, &archive, err) < 0 ? error_status(err)
                                                   : open_in(&archive, place, out, err);
}

const struct container archive_container = {.extensions = {"zip", "7z", "tar", "tar.gz", "tgz",
                                                           "tar.zst", "tzst", "tar.bz2", "tbz2",
                                                           "tar.xz", "txz", "tar.lz4"},
                                            .stat = stat_member,
                                            .list = list,
                                            .open = open_member};
