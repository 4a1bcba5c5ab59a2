/*
 * A store lists, identifies and opens inputs. Paths are relative to its root, which is "", and
 * hold no "." or "..". Any thread may call a store; an open file may be read by several at once.
 */
#pragma once

#include "engine/base/path.h"

#include <strings.h>
#include <sys/types.h>

/* Equal identities mean equal bytes, once the times are old enough to trust. */
struct identity {
    uint64_t device, inode, size;
    int64_t modified_nanos, changed_nanos;
};

static inline bool identity_equal(const struct identity *a, const struct identity *b)
{
    return !memcmp(a, b, sizeof *a);
}

static inline bool identity_is_same_file(const struct identity *a, const struct identity *b)
{
    return a->device == b->device && a->inode == b->inode;
}

enum entry_kind {
    ENTRY_FILE,
    ENTRY_FOLDER,
    ENTRY_CONTAINER, /* lists like a folder, but is entered only when named */
    ENTRY_OTHER,
};

enum access {
    ACCESS_ANYWHERE,
    ACCESS_ONWARDS, /* read from 0 and in order, as an archive's member must be */
    /*
     * Not bytes but a table, which its format reads through input_stream(). Its size is an
     * estimate, which the format maps onto its own ranges. The tasks of a scan share one stream.
     * Never cached. If it lies in a local file, the rest of its identity changes with each commit.
     */
    ACCESS_LIVE,
};

struct store_entry {
    enum entry_kind kind;
    enum access access;
    /* If the store knows it. A container that has one is a workbook. */
    const struct format *format;
    bool is_link;
    bool is_empty; /* of a sheet that is listed: it is known to have no value */
    struct identity identity;
};

struct stream {
    /* Short only at the end. */
    ssize_t (*read_at)(struct stream *stream, void *to, size_t size, uint64_t offset,
                       struct error *err);
    int (*identify)(struct stream *stream, struct identity *out, struct error *err);
    void (*close)(struct stream *stream);
    /* Only on a server: the one reader will want about these bytes, in order, after any others. */
    void (*expect)(struct stream *stream, uint64_t begin, uint64_t end);
    /* Optional: whether some program has the file open to add to it. */
    bool (*is_being_written)(struct stream *stream);
    /*
     * Only where an open file outlives its name: opens `path` in the very file that this stream,
     * which was opened as `own_path`, reads. They differ only for two members of an archive.
     */
    int (*reopen)(struct stream *stream, const char *own_path, const char *path,
                  struct stream **out, struct error *err);
    int (*descriptor)(struct stream *stream); /* only for a local file or folder */
    bool is_immutable; /* the file may be replaced, but never grows or changes in place */
};

static inline void stream_close(struct stream **stream)
{
    if (*stream)
        (*stream)->close(*stream);
    *stream = NULL;
}
#define SCOPED_STREAM __attribute__((cleanup(stream_close))) struct stream

/* Reads as if the stream had the prefix in the place of its first `skip` bytes. */
static inline ssize_t stream_read_after(struct text prefix, struct stream *stream, uint64_t skip,
                                        void *to, size_t size, uint64_t offset, struct error *err)
{
    size_t own = offset < prefix.size ? MIN(size, prefix.size - offset) : 0;
    if (own)
        memcpy(to, prefix.data + offset, own);
    ssize_t got = own == size ? 0
                              : stream->read_at(stream, (char *)to + own, size - own,
                                                offset + own - prefix.size + skip, err);
    return got < 0 ? got : got + (ssize_t)own;
}

/* A result other than 0 ends the listing and is returned from it. */
typedef int store_visitor(void *context, const char *name, const struct store_entry *entry);

struct store {
    /* ENOENT for any name that is not an input. */
    int (*stat)(struct store *store, const char *path, struct store_entry *out, struct error *err);
    /* In any order. A link that leads nowhere is ENTRY_OTHER. */
    int (*list)(struct store *store, const char *path, store_visitor *visit, void *context,
                struct error *err);
    /* The path outlasts the stream. */
    int (*open)(struct store *store, const char *path, struct stream **out, struct error *err);
};

static inline bool name_has_extension(struct text name, const char *extension)
{
    size_t size = strlen(extension);
    return name.size > size && name.data[name.size - size - 1] == '.' &&
           !strncasecmp(name.data + name.size - size, extension, size);
}
