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
#include <sys/random.h>
#include <sys/stat.h>

enum { MOST_ENTRIES = 100000, BLOCK_BYTES = 4096, KEY_DIGITS = 32 };

struct trailer {
    struct cache_key key;
    uint64_t checksum;
};

struct cache_entry {
    struct cache_key key; /* first, for the tree's comparisons */
    TAILQ_ENTRY(cache_entry) link;
    uint64_t disk_bytes;
    int64_t used_nanos;    /* at start-up, to order the entries found */
    int64_t checked_nanos; /* the file's ctime when its checksum was last known to be right */
};

struct disk_cache {
    struct space_reclaimer reclaimer;
    int folder;
    uint64_t size_limit;
    pthread_mutex_t lock; /* guards the rest, and is never held across I/O */
    void *by_key;
    TAILQ_HEAD(, cache_entry) by_use; /* oldest first */
    uint64_t bytes, count;

    /* Held while room is made, so that nobody finds nothing to free while another is freeing it. */
    pthread_mutex_t reclaiming; /* guards the rest */
    LIST_HEAD(, expendable) expendables;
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

static struct cache_entry *find(struct disk_cache *disk_cache, struct cache_key key)
{
    struct cache_entry **found = tfind(&key, &disk_cache->by_key, cache_key_compare);
    return found ? *found : NULL;
}

static void forget(struct disk_cache *disk_cache, struct cache_entry *entry)
{
    if (!entry)
        return;
    tdelete(entry, &disk_cache->by_key, cache_key_compare);
    TAILQ_REMOVE(&disk_cache->by_use, entry, link);
    disk_cache->bytes -= entry->disk_bytes;
    disk_cache->count--;
    free(entry);
}

void disk_cache_remove(struct disk_cache *disk_cache, struct cache_key key)
{
    pthread_mutex_lock(&disk_cache->lock);
    forget(disk_cache, find(disk_cache, key));
    pthread_mutex_unlock(&disk_cache->lock);
    unlinkat(disk_cache->folder, name_of(key).text, 0);
}

/* False if there is none, or with `only_excess` if the cache is within its limits. */
static bool remove_oldest(struct disk_cache *disk_cache, bool only_excess)
{
    pthread_mutex_lock(&disk_cache->lock);
    bool is_due =
        only_excess ? disk_cache->bytes > disk_cache->size_limit || disk_cache->count > MOST_ENTRIES
                    : disk_cache->count > 0;
    struct cache_key oldest =
        is_due ? TAILQ_FIRST(&disk_cache->by_use)->key : (struct cache_key){0};
    pthread_mutex_unlock(&disk_cache->lock);
    if (is_due)
        disk_cache_remove(disk_cache, oldest);
    return is_due;
}

static void evict(struct disk_cache *disk_cache)
{
    while (remove_oldest(disk_cache, true))
        continue;
}

static bool empty_expendable(struct disk_cache *disk_cache)
{
    struct expendable *file = LIST_FIRST(&disk_cache->expendables);
    if (!file)
        return false;
    LIST_REMOVE(file, link);
    file->is_emptied = true;
    return ftruncate(file->fd, 0) == 0;
}

static bool free_some(struct space_reclaimer *reclaimer)
{
    struct disk_cache *disk_cache = (struct disk_cache *)reclaimer;
    pthread_mutex_lock(&disk_cache->reclaiming);
    bool has_freed = remove_oldest(disk_cache, false) || empty_expendable(disk_cache);
    pthread_mutex_unlock(&disk_cache->reclaiming);
    return has_freed;
}

void disk_cache_offer(struct disk_cache *disk_cache, struct expendable *file, int fd)
{
    *file = (struct expendable){.fd = fd};
    pthread_mutex_lock(&disk_cache->reclaiming);
    LIST_INSERT_HEAD(&disk_cache->expendables, file, link);
    pthread_mutex_unlock(&disk_cache->reclaiming);
}

bool disk_cache_withdraw(struct disk_cache *disk_cache, struct expendable *file)
{
    pthread_mutex_lock(&disk_cache->reclaiming);
    if (!file->is_emptied)
        LIST_REMOVE(file, link);
    pthread_mutex_unlock(&disk_cache->reclaiming);
    return !file->is_emptied;
}

/* Makes the entry the latest used. */
static void remember(struct disk_cache *disk_cache, struct cache_entry seen)
{
    struct cache_entry *entry = malloc(sizeof *entry);
    pthread_mutex_lock(&disk_cache->lock);
    forget(disk_cache, find(disk_cache, seen.key));
    if (entry)
        *entry = seen;
    bool known = entry && tsearch(entry, &disk_cache->by_key, cache_key_compare);
    if (known) {
        TAILQ_INSERT_TAIL(&disk_cache->by_use, entry, link);
        disk_cache->bytes += entry->disk_bytes;
        disk_cache->count++;
    }
    pthread_mutex_unlock(&disk_cache->lock);
    if (!known) {
        free(entry);
        disk_cache_remove(disk_cache, seen.key);
    }
}

static uint64_t disk_bytes(uint64_t size)
{
    return (size + BLOCK_BYTES - 1) / BLOCK_BYTES * BLOCK_BYTES;
}

/* For an entry that is known to be whole. Its mtime tells the next mount when it was used. */
static void note_use(struct disk_cache *disk_cache, struct cache_key key, int fd)
{
    struct stat status;
    if (futimens(fd, NULL) == 0 && fstat(fd, &status) == 0)
        remember(disk_cache,
                 (struct cache_entry){.key = key,
                                      .disk_bytes = disk_bytes((uint64_t)status.st_size),
                                      .checked_nanos = nanos_of(status.st_ctim)});
}

/* A cache writer's writer holds a lock on it, so one with no lock was left by a crash. */
static void remove_if_abandoned(struct disk_cache *disk_cache, const char *name)
{
    SCOPED_FD fd = openat(disk_cache->folder, name, O_RDWR | O_CLOEXEC);
    if (fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) == 0)
        unlinkat(disk_cache->folder, name, 0);
}

static int compare_use(const void *a, const void *b)
{
    return COMPARE(((const struct cache_entry *)a)->used_nanos,
                   ((const struct cache_entry *)b)->used_nanos);
}

static struct cache_key key_of_name(const char *name)
{
    struct cache_key key = {0};
    for (int at = 0; at < KEY_DIGITS; at++)
        key.words[at / 16] = key.words[at / 16] << 4 |
                             (uint64_t)(is_digit(name[at]) ? name[at] - '0' : name[at] - 'a' + 10);
    return key;
}

static void index_entries(struct disk_cache *disk_cache, DIR *folder)
{
    SCOPED_BUFFER found = {0};
    for (const struct dirent *item; (item = readdir(folder));) {
        const char *name = item->d_name;
        struct stat status;
        if (!strncmp(name, "draft-", 6))
            remove_if_abandoned(disk_cache, name);
        if (strspn(name, "0123456789abcdef") != KEY_DIGITS || name[KEY_DIGITS] ||
            fstatat(disk_cache->folder, name, &status, 0) < 0)
            continue;
        struct cache_entry entry = {.key = key_of_name(name),
                                    .disk_bytes = disk_bytes((uint64_t)status.st_size),
                                    .used_nanos = nanos_of(status.st_mtim)};
        buffer_append(&found, &entry, sizeof entry);
    }
    size_t count = BUFFER_COUNT(&found, struct cache_entry);
    if (count)
        qsort(found.data, count, sizeof(struct cache_entry), compare_use);
    for (size_t i = 0; i < count; i++)
        remember(disk_cache, BUFFER_ITEMS(&found, struct cache_entry)[i]);
    evict(disk_cache);
}

struct disk_cache *disk_cache_open(const char *cache_folder, uint64_t size_limit, struct error *err)
{
    char path[PATH_MAX + 16];
    snprintf(path, sizeof path, "%s/entries", cache_folder);
    if (folder_make(path, err) < 0)
        return NULL;
    DIR *folder = opendir(path);
    int fd = folder ? open(path, O_PATH | O_CLOEXEC) : -1;
    struct stat status;
    struct disk_cache *disk_cache =
        fd >= 0 && fstat(fd, &status) == 0 ? malloc(sizeof *disk_cache) : NULL;
    if (disk_cache) {
        *disk_cache = (struct disk_cache){.reclaimer = {status.st_dev, free_some},
                                          .folder = fd,
                                          .size_limit = size_limit,
                                          .lock = PTHREAD_MUTEX_INITIALIZER,
                                          .reclaiming = PTHREAD_MUTEX_INITIALIZER};
        TAILQ_INIT(&disk_cache->by_use);
        index_entries(disk_cache, folder);
        space_reclaimer_set(&disk_cache->reclaimer);
    } else {
        error_record_errno(err, "open", path);
        fd_drop(&fd);
    }
    if (folder)
        closedir(folder);
    return disk_cache;
}

void disk_cache_close(struct disk_cache *disk_cache)
{
    if (!disk_cache)
        return;
    space_reclaimer_set(NULL);
    tdestroy(disk_cache->by_key, free);
    close(disk_cache->folder);
    free(disk_cache);
}

uint64_t disk_cache_bytes(struct disk_cache *disk_cache)
{
    pthread_mutex_lock(&disk_cache->lock);
    uint64_t bytes = disk_cache->bytes;
    pthread_mutex_unlock(&disk_cache->lock);
    return bytes;
}

uint64_t disk_cache_limit(const struct disk_cache *disk_cache)
{
    return disk_cache->size_limit;
}

/* -1 if there is no such entry. */
static int64_t checked_nanos(struct disk_cache *disk_cache, struct cache_key key)
{
    pthread_mutex_lock(&disk_cache->lock);
    const struct cache_entry *entry = find(disk_cache, key);
    int64_t nanos = entry ? entry->checked_nanos : -1;
    pthread_mutex_unlock(&disk_cache->lock);
    return nanos;
}

bool disk_cache_has(struct disk_cache *disk_cache, struct cache_key key)
{
    return checked_nanos(disk_cache, key) >= 0;
}

uint64_t disk_cache_touch(struct disk_cache *disk_cache, struct cache_key key)
{
    pthread_mutex_lock(&disk_cache->lock);
    struct cache_entry *entry = find(disk_cache, key);
    uint64_t bytes = entry ? entry->disk_bytes : 0;
    if (entry) {
        TAILQ_REMOVE(&disk_cache->by_use, entry, link);
        TAILQ_INSERT_TAIL(&disk_cache->by_use, entry, link);
    }
    pthread_mutex_unlock(&disk_cache->lock);
    return bytes;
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

int disk_cache_take(struct disk_cache *disk_cache, struct cache_key key, uint64_t *size)
{
    int64_t checked = checked_nanos(disk_cache, key);
    if (checked < 0)
        return -1;
    struct stat status;
    int fd = openat(disk_cache->folder, name_of(key).text, O_RDWR | O_CLOEXEC);
    if (fd >= 0 && fstat(fd, &status) == 0 && (size_t)status.st_size >= sizeof(struct trailer)) {
        *size = (uint64_t)status.st_size - sizeof(struct trailer);
        /* A large entry is checked once for as long as nothing touches it. */
        if ((*size > MIB && checked == nanos_of(status.st_ctim)) || is_whole(fd, key, *size)) {
            note_use(disk_cache, key, fd);
            return fd;
        }
    }
    fd_drop(&fd);
    disk_cache_remove(disk_cache, key);
    return -1;
}

bool disk_cache_read(struct disk_cache *disk_cache, struct cache_key key, struct buffer *out)
{
    uint64_t size = 0;
    SCOPED_FD fd = disk_cache_take(disk_cache, key, &size);
    char *room = fd >= 0 ? buffer_reserve(out, size) : NULL;
    bool read = room && file_read_at(fd, room, size, 0) == (ssize_t)size;
    out->size += read ? size : 0;
    return read;
}

void disk_cache_write(struct disk_cache *disk_cache, struct cache_key key, struct text bytes)
{
    struct cache_writer cache_writer;
    struct error ignored = {0};
    if (disk_bytes(bytes.size) > disk_cache->size_limit ||
        cache_writer_begin(disk_cache, &cache_writer, &ignored) < 0)
        return;
    cache_writer_end(disk_cache, &cache_writer,
                     cache_writer_append(&cache_writer, bytes, &ignored) < 0 ? NULL : &key);
    close(cache_writer.fd);
}

int cache_writer_begin(struct disk_cache *disk_cache, struct cache_writer *cache_writer,
                       struct error *err)
{
    *cache_writer = (struct cache_writer){.fd = -1, .checksum = hash_stream_new()};
    if (!cache_writer->checksum)
        return error_no_memory(err);

    space_make_room(disk_cache->folder, 0);
    struct cache_key unique;
    arc4random_buf(&unique, sizeof unique);
    snprintf(cache_writer->name, sizeof cache_writer->name, "draft-%s", name_of(unique).text);
    cache_writer->fd =
        openat(disk_cache->folder, cache_writer->name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (cache_writer->fd < 0) {
        error_record_errno(err, "create a file in", "the cache");
        hash_stream_free(cache_writer->checksum);
        return error_status(err);
    }
    flock(cache_writer->fd, LOCK_EX);
    return 0;
}

int cache_writer_append(struct cache_writer *cache_writer, struct text bytes, struct error *err)
{
    if (scratch_write(cache_writer->fd, bytes, cache_writer->size, err) < 0)
        return error_status(err);
    hash_stream_add(cache_writer->checksum, bytes);
    cache_writer->size += bytes.size;
    return 0;
}

void cache_writer_end(struct disk_cache *disk_cache, struct cache_writer *cache_writer,
                      const struct cache_key *key)
{
    struct trailer trailer = {.key = key ? *key : (struct cache_key){{0}},
                              .checksum = (uint64_t)hash_stream_take(cache_writer->checksum)};
    hash_stream_free(cache_writer->checksum);
    /* Nothing is synced: after a crash, the checksum tells. Renaming over a file makes ext4 sync.
     */
    if (key && disk_cache_has(disk_cache, *key))
        disk_cache_remove(disk_cache, *key);
    if (key && disk_bytes(cache_writer->size + sizeof trailer) <= disk_cache->size_limit &&
        scratch_write(cache_writer->fd, (struct text){(const char *)&trailer, sizeof trailer},
                      cache_writer->size, &(struct error){0}) == 0 &&
        renameat(disk_cache->folder, cache_writer->name, disk_cache->folder, name_of(*key).text) ==
            0) {
        note_use(disk_cache, *key, cache_writer->fd);
        evict(disk_cache);
    } else {
        unlinkat(disk_cache->folder, cache_writer->name, 0);
    }
}
