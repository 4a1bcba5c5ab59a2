#include "engine/cache/disk_cache.h"

#include "engine/base/clock.h"
#include "engine/base/files.h"
#include "engine/base/hash_stream.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/queue.h>
#include <sys/random.h>
#include <sys/stat.h>

enum { MOST_ENTRIES = 100000, BLOCK_BYTES = 4096, KEY_DIGITS = 32 };

struct trailer {
    struct cache_key key;
    uint64_t checksum;
};

struct shelved {
    struct cache_key key; /* first, for the tree's comparisons */
    TAILQ_ENTRY(shelved) link;
    uint64_t disk_bytes;
    int64_t used_nanos;    /* at start-up, to order the entries found */
    int64_t checked_nanos; /* the file's ctime when its checksum was last known to be right */
};

struct shelf {
    int folder;
    uint64_t size_limit;
    pthread_mutex_t lock; /* guards the rest, and is never held across I/O */
    void *by_key;
    TAILQ_HEAD(, shelved) by_use; /* oldest first */
    uint64_t bytes, count;
};

struct entry_name {
    char text[KEY_DIGITS + 1];
};

static struct entry_name name_of(struct cache_key key)
{
    struct entry_name name;
    snprintf(name.text, sizeof name.text, "%016" PRIx64 "%016" PRIx64, key.words[0], key.words[1]);
    return name;
}

static int compare_keys(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(struct cache_key));
}

static struct shelved *find(struct shelf *shelf, struct cache_key key)
{
    struct shelved **found = tfind(&key, &shelf->by_key, compare_keys);
    return found ? *found : NULL;
}

static void forget(struct shelf *shelf, struct shelved *entry)
{
    if (!entry)
        return;
    tdelete(entry, &shelf->by_key, compare_keys);
    TAILQ_REMOVE(&shelf->by_use, entry, link);
    shelf->bytes -= entry->disk_bytes;
    shelf->count--;
    free(entry);
}

void shelf_remove(struct shelf *shelf, struct cache_key key)
{
    pthread_mutex_lock(&shelf->lock);
    forget(shelf, find(shelf, key));
    pthread_mutex_unlock(&shelf->lock);
    unlinkat(shelf->folder, name_of(key).text, 0);
}

static void evict(struct shelf *shelf)
{
    for (;;) {
        pthread_mutex_lock(&shelf->lock);
        bool is_over = shelf->bytes > shelf->size_limit || shelf->count > MOST_ENTRIES;
        struct cache_key oldest =
            is_over ? TAILQ_FIRST(&shelf->by_use)->key : (struct cache_key){0};
        pthread_mutex_unlock(&shelf->lock);
        if (!is_over)
            return;
        shelf_remove(shelf, oldest);
    }
}

/* Makes the entry the latest used. */
static void remember(struct shelf *shelf, struct shelved seen)
{
    struct shelved *entry = malloc(sizeof *entry);
    pthread_mutex_lock(&shelf->lock);
    forget(shelf, find(shelf, seen.key));
    if (entry)
        *entry = seen;
    bool known = entry && tsearch(entry, &shelf->by_key, compare_keys);
    if (known) {
        TAILQ_INSERT_TAIL(&shelf->by_use, entry, link);
        shelf->bytes += entry->disk_bytes;
        shelf->count++;
    }
    pthread_mutex_unlock(&shelf->lock);
    if (!known) {
        free(entry);
        shelf_remove(shelf, seen.key);
    }
}

static uint64_t disk_bytes(uint64_t size)
{
    return (size + BLOCK_BYTES - 1) / BLOCK_BYTES * BLOCK_BYTES;
}

/* For an entry that is known to be whole. Its mtime tells the next mount when it was used. */
static void note_use(struct shelf *shelf, struct cache_key key, int fd)
{
    struct stat status;
    if (futimens(fd, NULL) == 0 && fstat(fd, &status) == 0)
        remember(shelf, (struct shelved){.key = key,
                                         .disk_bytes = disk_bytes((uint64_t)status.st_size),
                                         .checked_nanos = nanos_of(status.st_ctim)});
}

/* A draft's writer holds a lock on it, so one with no lock was left by a crash. */
static void remove_if_abandoned(struct shelf *shelf, const char *name)
{
    SCOPED_FD fd = openat(shelf->folder, name, O_RDWR | O_CLOEXEC);
    if (fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) == 0)
        unlinkat(shelf->folder, name, 0);
}

static int compare_use(const void *a, const void *b)
{
    return COMPARE(((const struct shelved *)a)->used_nanos,
                   ((const struct shelved *)b)->used_nanos);
}

static struct cache_key key_of_name(const char *name)
{
    struct cache_key key = {0};
    for (int at = 0; at < KEY_DIGITS; at++)
        key.words[at / 16] = key.words[at / 16] << 4 |
                             (uint64_t)(is_digit(name[at]) ? name[at] - '0' : name[at] - 'a' + 10);
    return key;
}

static void take_stock(struct shelf *shelf, DIR *folder)
{
    SCOPED_BUFFER found = {0};
    for (const struct dirent *item; (item = readdir(folder));) {
        const char *name = item->d_name;
        struct stat status;
        if (!strncmp(name, "draft-", 6))
            remove_if_abandoned(shelf, name);
        if (strspn(name, "0123456789abcdef") != KEY_DIGITS || name[KEY_DIGITS] ||
            fstatat(shelf->folder, name, &status, 0) < 0)
            continue;
        struct shelved entry = {.key = key_of_name(name),
                                .disk_bytes = disk_bytes((uint64_t)status.st_size),
                                .used_nanos = nanos_of(status.st_mtim)};
        buffer_append(&found, &entry, sizeof entry);
    }
    size_t count = BUFFER_COUNT(&found, struct shelved);
    if (count)
        qsort(found.data, count, sizeof(struct shelved), compare_use);
    for (size_t i = 0; i < count; i++)
        remember(shelf, BUFFER_ITEMS(&found, struct shelved)[i]);
    evict(shelf);
}

struct shelf *shelf_open(const char *cache_folder, uint64_t size_limit, struct error *err)
{
    char path[PATH_MAX + 16];
    snprintf(path, sizeof path, "%s/entries", cache_folder);
    if (folder_make(path, err) < 0)
        return NULL;
    DIR *folder = opendir(path);
    int fd = folder ? open(path, O_PATH | O_CLOEXEC) : -1;
    struct shelf *shelf = fd >= 0 ? malloc(sizeof *shelf) : NULL;
    if (shelf) {
        *shelf = (struct shelf){
            .folder = fd, .size_limit = size_limit, .lock = PTHREAD_MUTEX_INITIALIZER};
        TAILQ_INIT(&shelf->by_use);
        take_stock(shelf, folder);
    } else {
        error_record_errno(err, "open", path);
        fd_drop(&fd);
    }
    if (folder)
        closedir(folder);
    return shelf;
}

void shelf_close(struct shelf *shelf)
{
    if (!shelf)
        return;
    tdestroy(shelf->by_key, free);
    close(shelf->folder);
    free(shelf);
}

uint64_t shelf_bytes(struct shelf *shelf)
{
    pthread_mutex_lock(&shelf->lock);
    uint64_t bytes = shelf->bytes;
    pthread_mutex_unlock(&shelf->lock);
    return bytes;
}

uint64_t shelf_limit(const struct shelf *shelf)
{
    return shelf->size_limit;
}

/* -1 if there is no such entry. */
static int64_t checked_nanos(struct shelf *shelf, struct cache_key key)
{
    pthread_mutex_lock(&shelf->lock);
    const struct shelved *entry = find(shelf, key);
    int64_t nanos = entry ? entry->checked_nanos : -1;
    pthread_mutex_unlock(&shelf->lock);
    return nanos;
}

bool shelf_has(struct shelf *shelf, struct cache_key key)
{
    return checked_nanos(shelf, key) >= 0;
}

static bool is_whole(int fd, struct cache_key key, uint64_t size)
{
    char block[64 * KIB];
    struct trailer trailer;
    struct hash_stream *checksum = hash_stream_new();
    bool is_read = checksum != NULL;
    for (uint64_t at = 0; at < size && is_read; at += sizeof block) {
        size_t part = MIN(sizeof block, size - at);
        if ((is_read = file_read_at(fd, block, part, at) == (ssize_t)part))
            hash_stream_add(checksum, (struct text){block, part});
    }
    bool agrees = is_read && file_read_at(fd, &trailer, sizeof trailer, size) == sizeof trailer &&
                  cache_key_equal(trailer.key, key) &&
                  trailer.checksum == (uint64_t)hash_stream_take(checksum);
    hash_stream_free(checksum);
    return agrees;
}

int shelf_take(struct shelf *shelf, struct cache_key key, uint64_t *size)
{
    int64_t checked = checked_nanos(shelf, key);
    if (checked < 0)
        return -1;
    struct stat status;
    int fd = openat(shelf->folder, name_of(key).text, O_RDONLY | O_CLOEXEC);
    if (fd >= 0 && fstat(fd, &status) == 0 && (size_t)status.st_size >= sizeof(struct trailer)) {
        *size = (uint64_t)status.st_size - sizeof(struct trailer);
        /* A large entry is checked once for as long as nothing touches it. */
        if ((*size > MIB && checked == nanos_of(status.st_ctim)) || is_whole(fd, key, *size)) {
            note_use(shelf, key, fd);
            return fd;
        }
    }
    fd_drop(&fd);
    shelf_remove(shelf, key);
    return -1;
}

bool shelf_read(struct shelf *shelf, struct cache_key key, struct buffer *out)
{
    uint64_t size = 0;
    SCOPED_FD fd = shelf_take(shelf, key, &size);
    char *room = fd >= 0 ? buffer_reserve(out, size) : NULL;
    bool read = room && file_read_at(fd, room, size, 0) == (ssize_t)size;
    out->size += read ? size : 0;
    return read;
}

void shelf_write(struct shelf *shelf, struct cache_key key, struct text bytes)
{
    struct draft draft;
    struct error ignored = {0};
    if (disk_bytes(bytes.size) > shelf->size_limit || draft_begin(shelf, &draft, &ignored) < 0)
        return;
    draft_end(shelf, &draft, draft_append(&draft, bytes, &ignored) < 0 ? NULL : &key);
    close(draft.fd);
}

int draft_begin(struct shelf *shelf, struct draft *draft, struct error *err)
{
    *draft = (struct draft){.fd = -1, .checksum = hash_stream_new()};
    if (!draft->checksum)
        return error_no_memory(err);

    struct cache_key unique;
    arc4random_buf(&unique, sizeof unique);
    snprintf(draft->name, sizeof draft->name, "draft-%s", name_of(unique).text);
    draft->fd = openat(shelf->folder, draft->name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (draft->fd < 0) {
        error_record_errno(err, "create a file in", "the cache");
        hash_stream_free(draft->checksum);
        return error_status(err);
    }
    flock(draft->fd, LOCK_EX);
    return 0;
}

int draft_append(struct draft *draft, struct text bytes, struct error *err)
{
    if (scratch_write(draft->fd, bytes, draft->size, err) < 0)
        return error_status(err);
    hash_stream_add(draft->checksum, bytes);
    draft->size += bytes.size;
    return 0;
}

void draft_end(struct shelf *shelf, struct draft *draft, const struct cache_key *key)
{
    struct trailer trailer = {.key = key ? *key : (struct cache_key){{0}},
                              .checksum = (uint64_t)hash_stream_take(draft->checksum)};
    hash_stream_free(draft->checksum);
    /* Nothing is synced: after a crash, the checksum tells. Renaming over a file makes ext4 sync.
     */
    if (key && shelf_has(shelf, *key))
        shelf_remove(shelf, *key);
    if (key && disk_bytes(draft->size + sizeof trailer) <= shelf->size_limit &&
        scratch_write(draft->fd, (struct text){(const char *)&trailer, sizeof trailer}, draft->size,
                      &(struct error){0}) == 0 &&
        renameat(shelf->folder, draft->name, shelf->folder, name_of(*key).text) == 0) {
        note_use(shelf, *key, draft->fd);
        evict(shelf);
    } else {
        unlinkat(shelf->folder, draft->name, 0);
    }
}
