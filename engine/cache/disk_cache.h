/*
 * The cache on disk: one file for each key, ending in a checksum. It outlives the mount, and keeps
 * to its size by removing what was used longest ago. A damaged entry is removed when it is opened.
 * Removing a file takes nothing from a reader that has it open. Any thread may call these.
 */
#pragma once

#include "engine/cache/key.h"

struct shelf *shelf_open(const char *cache_folder, uint64_t size_limit, struct error *err);
void shelf_close(struct shelf *shelf); /* accepts NULL */
uint64_t shelf_bytes(struct shelf *shelf);
uint64_t shelf_limit(const struct shelf *shelf);
void shelf_remove(struct shelf *shelf, struct cache_key key);

bool shelf_has(struct shelf *shelf, struct cache_key key);
/* Returns a descriptor for the entry, whose first `size` bytes are its contents, or -1. */
int shelf_take(struct shelf *shelf, struct cache_key key, uint64_t *size);
/* Appends a whole entry to the buffer. False if there is none. */
bool shelf_read(struct shelf *shelf, struct cache_key key, struct buffer *out);
/* Keeps the bytes if there is room. */
void shelf_write(struct shelf *shelf, struct cache_key key, struct text bytes);

/* An entry that is being written. It can be read through `fd`, also after it is ended. */
struct draft {
    int fd;
    uint64_t size;
    char name[48];
    struct hash_stream *checksum;
};

int draft_begin(struct shelf *shelf, struct draft *draft, struct error *err);
int draft_append(struct draft *draft, struct text bytes, struct error *err);
/* Puts it on the shelf if a key is given and there is room. The caller closes `fd`. */
void draft_end(struct shelf *shelf, struct draft *draft, const struct cache_key *key);
