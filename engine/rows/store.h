/*
 * A store lists, identifies and opens inputs. Paths are relative to its root, which is "", and
 * hold no "." or "..". Any thread may call a store; an open file may be read by several at once.
 */
#pragma once

#include "engine/base/error.h"

#include <sys/types.h>

/* Equal identities mean equal bytes, once the times are old enough to trust. */
struct identity {
    uint64_t device, inode, size;
    int64_t modified_nanos, changed_nanos;
};

enum entry_kind { ENTRY_FILE, ENTRY_FOLDER, ENTRY_OTHER };

struct store_entry {
    enum entry_kind kind;
    bool is_link;
    struct identity identity;
};

struct stream {
    /* Short only at the end. */
    ssize_t (*read_at)(struct stream *stream, void *to, size_t size, uint64_t offset,
                       struct error *err);
    int (*identify)(struct stream *stream, struct identity *out, struct error *err);
    void (*close)(struct stream *stream);
};

/* A result other than 0 ends the listing and is returned from it. */
typedef int store_visitor(void *context, const char *name, const struct store_entry *entry);

struct store {
    /* ENOENT for any name that is not an input. */
    int (*stat)(struct store *store, const char *path, struct store_entry *out, struct error *err);
    /* In any order. A link that leads nowhere is ENTRY_OTHER. */
    int (*list)(struct store *store, const char *path, store_visitor *visit, void *context,
                struct error *err);
    int (*open)(struct store *store, const char *path, struct stream **out, struct error *err);
};

static inline const char *path_base(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}
