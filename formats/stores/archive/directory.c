#include "formats/stores/archive/directory.h"

#include "engine/base/limits.h"
#include "engine/base/path.h"
#include "engine/cache/key.h"

#include <pthread.h>
#include <stdlib.h>

enum { MOST_KEPT = 4, FEW_MEMBERS = 16 };

/* The lock also guards every directory's `references` and the fields after it. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct directory *kept[MOST_KEPT];
static size_t next_kept;

int directory_add(struct directory *directory, struct text name, struct member member,
                  struct error *err)
{
    char *path = arena_copy(&directory->paths, name), *to = path, *rest = path;
    if (!path)
        return error_no_memory(err);
    /* Some Windows programs write backslashes. */
    for (const char *part; (part = strsep(&rest, "/\\"));) {
        size_t size = strlen(part);
        if (!size || !strcmp(part, ".") || !strcmp(part, ".."))
            continue;
        if (to > path)
            *to++ = '/';
        to = (char *)memmove(to, part, size) + size;
    }
    *to = '\0';
    member.path = path;
    if (!*path)
        return error_set(err, EINVAL, "a member has no name; unpack the archive first");
    buffer_append(&directory->members, &member, sizeof member);
    return buffer_check(&directory->members, err);
}

static int compare_members(const void *a, const void *b)
{
    return path_compare(((const struct member *)a)->path, ((const struct member *)b)->path);
}

const char *member_below(const struct member *member, const char *folder)
{
    size_t size = strlen(folder);
    if (!size)
        return member->path;
    return !strncmp(member->path, folder, size) && member->path[size] == '/'
               ? member->path + size + 1
               : NULL;
}

const struct member *directory_seek(const struct directory *directory, const char *path)
{
    const struct member *low = BUFFER_ITEMS(&directory->members, struct member);
    for (const struct member *high = directory_end(directory); low < high;) {
        const struct member *middle = low + (high - low) / 2;
        if (path_compare(middle->path, path) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static int put_in_order(struct directory *directory, struct error *err)
{
    struct member *members = BUFFER_ITEMS(&directory->members, struct member);
    size_t count = BUFFER_COUNT(&directory->members, struct member);
    qsort(members, count, sizeof *members, compare_members);
    for (size_t i = 1; i < count; i++) {
        members[i - 1].is_duplicate = !strcmp(members[i - 1].path, members[i].path);
        if (member_below(&members[i], members[i - 1].path))
            return error_set(err, EINVAL, "\"%s\" is both a file and a folder in the archive",
                             excerpt_of(text_of(members[i - 1].path)).text);
    }
    return 0;
}

static struct directory *find_kept(const struct contained *place, const struct identity *identity)
{
    struct directory *found = NULL;
    pthread_mutex_lock(&lock);
    for (size_t i = 0; i < MOST_KEPT && !found; i++) {
        if (kept[i] && kept[i]->store == place->store && !strcmp(kept[i]->path, place->path) &&
            !memcmp(&kept[i]->identity, identity, sizeof *identity)) {
            found = kept[i];
            found->references++;
        }
    }
    pthread_mutex_unlock(&lock);
    return found;
}

static void keep(struct directory *directory)
{
    pthread_mutex_lock(&lock);
    struct directory **place = &kept[next_kept++ % MOST_KEPT], *evicted = *place;
    *place = directory;
    directory->references++;
    directory->is_kept = true;
    if (evicted)
        evicted->is_kept = false;
    pthread_mutex_unlock(&lock);
    directory_release(&evicted);
}

struct directory *directory_get(const struct contained *place, struct stream *stream,
                                struct error *err)
{
    struct identity identity;
    if (stream->identify(stream, &identity, err) < 0)
        return NULL;
    struct directory *directory = find_kept(place, &identity);
    if (directory)
        return directory;
    bool is_settled = identity_settling_nanos(&identity) == 0;
    if (!(directory = calloc(1, sizeof *directory))) {
        error_no_memory(err);
        return NULL;
    }
    struct text name = text_of(place->path);
    directory->kind = name_has_extension(name, "zip") || name_has_extension(name, "xlsx") ||
                              name_has_extension(name, "xlsm")
                          ? &zip_kind
                      : name_has_extension(name, "7z") ? &seven_zip_kind
                                                       : &tar_kind;
    directory->scratch_folder = place->scratch_folder;
    directory->identity = identity;
    directory->store = place->store;
    directory->path = arena_copy(&directory->paths, text_of(place->path));
    directory->references = 1;
    if (!directory->path || !buffer_reserve(&directory->members, sizeof(struct member))) {
        error_no_memory(err);
    } else if (directory->kind->list(stream, directory, err) == 0 &&
               put_in_order(directory, err) == 0) {
        if (is_settled)
            keep(directory);
        return directory;
    }
    if (err->code == EINVAL)
        error_prefix(err, "%s: ", place->path);
    directory_release(&directory);
    return NULL;
}

struct directory *directory_share(struct directory *directory)
{
    pthread_mutex_lock(&lock);
    directory->references++;
    pthread_mutex_unlock(&lock);
    return directory;
}

void directory_release(struct directory **released)
{
    struct directory *directory = *released;
    if (!directory)
        return;
    *released = NULL;
    pthread_mutex_lock(&lock);
    bool was_last = --directory->references == 0;
    struct unpacked *unused =
        directory->references == directory->is_kept ? directory->unpacked : NULL;
    directory->unpacked = unused ? NULL : directory->unpacked;
    pthread_mutex_unlock(&lock);
    unpacked_free(unused);
    if (!was_last)
        return;
    for (size_t i = 0; i < MOST_IDLE_UNPACKERS; i++)
        unpacker_close(&directory->idle_unpackers[i]);
    buffer_free(&directory->members);
    arena_free(&directory->paths);
    free(directory);
}

/* An unpacker holds a large dictionary, which a few members are not worth. */
void directory_keep_unpacker(struct directory *directory, struct unpacker *unpacker)
{
    if (BUFFER_COUNT(&directory->members, struct member) > FEW_MEMBERS) {
        pthread_mutex_lock(&lock);
        for (size_t i = 0; i < MOST_IDLE_UNPACKERS && unpacker; i++)
            SWAP(directory->idle_unpackers[i], unpacker);
        pthread_mutex_unlock(&lock);
    }
    unpacker_close(&unpacker);
}

struct unpacker *directory_take_unpacker(struct directory *directory, size_t entry)
{
    pthread_mutex_lock(&lock);
    struct unpacker **best = NULL, *found = NULL;
    for (struct unpacker **each = directory->idle_unpackers;
         each < directory->idle_unpackers + MOST_IDLE_UNPACKERS; each++)
        if (*each && (*each)->entries_read <= entry &&
            (!best || (*each)->entries_read > (*best)->entries_read))
            best = each;
    if (best) {
        found = *best;
        *best = NULL;
    }
    pthread_mutex_unlock(&lock);
    return found;
}

struct unpacked *directory_unpacked(struct directory *directory, const struct codec *codec,
                                    struct error *err)
{
    pthread_mutex_lock(&lock);
    struct unpacked *found = directory->unpacked, *made = NULL;
    pthread_mutex_unlock(&lock);
    if (found || !(made = unpacked_new(codec, limit_unpacked(directory->identity.size),
                                       directory->scratch_folder, err)))
        return found;
    pthread_mutex_lock(&lock);
    found = directory->unpacked = directory->unpacked ? directory->unpacked : made;
    pthread_mutex_unlock(&lock);
    unpacked_free(found == made ? NULL : made);
    return found;
}
