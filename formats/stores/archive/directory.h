/*
 * The members of an archive, in path order. A query opens each member several times, so the
 * directories of the latest few archives are kept. Any thread may call.
 */
#pragma once

#include "engine/base/arena.h"
#include "engine/base/buffer.h"
#include "formats/stores/archive/unpacker.h"
#include "formats/stores/local/container.h"

/* A file or a link. Folders are implied by the paths. */
struct member {
    const char *path;
    uint64_t size;
    uint64_t place; /* the offset of its header; in a 7z, its number */
    uint64_t packed_size;
    uint32_t checksum;
    uint16_t method, flags;
    bool is_link, is_encrypted, is_duplicate;
};

enum { MOST_IDLE_UNPACKERS = 2 };

struct directory {
    const struct archive_kind *kind;
    struct identity identity;
    struct buffer members;
    struct arena paths;

    /* The rest are the cache's. */
    const struct store *store;
    const char *path;
    const char *scratch_folder;
    unsigned references;
    bool is_kept; /* one of those references is the cache's own */
    struct unpacked *unpacked;
    struct unpacker *idle_unpackers[MOST_IDLE_UNPACKERS];
};

struct archive_kind {
    int (*list)(struct stream *stream, struct directory *directory, struct error *err);
    /* Returns an unpacker that is about to give the member's bytes. */
    struct unpacker *(*open)(struct stream *stream, struct directory *directory,
                             const struct member *member, struct error *err);
    bool is_solid; /* a member is reached by unpacking those before it */
};

extern const struct archive_kind zip_kind, seven_zip_kind, tar_kind;

/* `stream` is the open archive, which also shows that the caller may read it. */
struct directory *directory_get(const struct contained *place, struct stream *stream,
                                struct error *err);
struct directory *directory_share(struct directory *directory); /* adds a reference */
void directory_release(struct directory **directory);           /* accepts a NULL directory */

/* For a kind's list(). The name is made a plain relative path. */
int directory_add(struct directory *directory, struct text name, struct member member,
                  struct error *err);
/* The first member at or after `path`, which is the first below it if it is a folder. */
const struct member *directory_seek(const struct directory *directory, const char *path);

static inline const struct member *directory_end(const struct directory *directory)
{
    return (const struct member *)(directory->members.data + directory->members.size);
}

/* What follows the folder in the member's path, or NULL if it lies elsewhere. */
const char *member_below(const struct member *member, const char *folder);

/* Keeps an unpacker of a solid archive, so that later members need not start over. Takes it. */
void directory_keep_unpacker(struct directory *directory, struct unpacker *unpacker);
/* The idle unpacker that is nearest before the entry, or NULL. */
struct unpacker *directory_take_unpacker(struct directory *directory, size_t entry);
/* What a compressed archive holds, in a scratch file that lasts while the archive is in use. */
struct unpacked *directory_unpacked(struct directory *directory, const struct codec *codec,
                                    struct error *err);
