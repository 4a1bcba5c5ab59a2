/*
 * First come the job's own files that the stage names or that no stage does, in the order that
 * stored keys have them. All else is a candidate: links, the other own files, and scripts outside
 * the job. One counts once a file that counts has mentioned it.
 */
#include "engine/jobs/state/used_files.h"

#include "engine/base/clock.h"
#include "engine/base/files.h"
#include "engine/base/locks.h"
#include "engine/base/waiting.h"
#include "engine/jobs/state/mentions.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>

enum { MOST_HASHED_BYTES = 1 << 20, MOST_LINKS = 40 };

enum provenance {
    FROM_JOB,    /* one of its files, or a link among them */
    FROM_LINKED, /* in a folder that it links to, which may hold much data */
    FROM_OUTSIDE /* counts only if it is a script, since a command may write to other files */
};

struct candidate {
    const char *path;
    enum provenance origin;
    bool needs_mention, is_settled;
};

struct search {
    const struct work *work;
    const struct job_spec *spec;
    const struct jobs *jobs;
    struct error *err;
    struct mentions mentions;
    struct buffer candidates;
    struct key_table proposed; /* so that each is a candidate once */
    struct key_table digests;  /* of the candidates that count */
    struct arena arena;
};

/* Reads up to `most` bytes. The file may be a database that this process has locked. */
static int load(const char *path, size_t most, struct buffer *out, struct error *err)
{
    char *room = buffer_reserve(out, most + 1);
    if (!room)
        return error_no_memory(err);
    int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    ssize_t got = fd < 0 ? -1 : file_read_at(fd, room, most, 0);
    int status = got < 0 ? error_from_errno(err, "read", path_base(path)) : 0;
    locks_close(fd);
    out->size = (size_t)MAX(got, 0);
    return status;
}

static int add_content(const char *path, const struct stat *status, struct buffer *bytes,
                       struct cache_key *key, struct error *err)
{
    if (status->st_size > MOST_HASHED_BYTES) {
        cache_key_add(key, &status->st_size, sizeof status->st_size);
        cache_key_add(key, &status->st_mtim, sizeof status->st_mtim);
    } else if (S_ISREG(status->st_mode) && load(path, (size_t)status->st_size, bytes, err) < 0) {
        return error_status(err);
    }
    cache_key_add(key, bytes->data, bytes->size);
    return 0;
}

int used_file_add(const char *path, struct cache_key *key, struct error *err)
{
    struct stat status;
    SCOPED_BUFFER bytes = {0};
    if (stat(path, &status) < 0)
        return 0;
    *key = cache_key_extend(*key, text_of(path_base(path)));
    return add_content(path, &status, &bytes, key, err);
}

static bool is_leftover(const char *name)
{
    return *name == '#' || name[strlen(name) - 1] == '~' || !strcmp(name, "__pycache__");
}

/* What editors and interpreters leave lying about. */
static bool is_litter(const char *name)
{
    return *name == '.' || is_leftover(name);
}

static bool is_named_in_command(const struct stage_spec *stage, const char *name)
{
    for (enum stage_key key = KEY_MAP; key <= KEY_PIPE; key++)
        if (stage->values[key] && strstr(stage->values[key], name))
            return true;
    return false;
}

/* A file that only other stages name is theirs. One that none names may be a library of any. */
static bool counts_unmentioned(const struct search *self, const char *name)
{
    if (is_named_in_command(self->work->stage, name))
        return true;
    for (uint32_t i = 0; i < self->spec->count; i++)
        if (is_named_in_command(&self->spec->stages[i], name))
            return false;
    return !is_litter(name) && !name_has_extension(text_of(name), "avsc");
}

static int propose(struct search *self, const char *path, enum provenance origin,
                   bool needs_mention)
{
    const char *key = arena_printf(&self->arena, "%d%d%s", origin, needs_mention, path);
    uint32_t count = self->proposed.count;
    if (!key || key_table_add(&self->proposed, text_of(key)) == KEY_ABSENT)
        return error_no_memory(self->err);
    struct candidate candidate = {key + 2, origin, needs_mention, false};
    if (self->proposed.count > count && !(needs_mention && is_leftover(path_base(path))))
        buffer_append(&self->candidates, &candidate, sizeof candidate);
    return buffer_check(&self->candidates, self->err);
}

/* The folder's path is free of links, so a cycle of them proposes nothing new. */
static int propose_entries(struct search *self, const char *folder, enum provenance origin,
                           bool needs_mention)
{
    SCOPED_ARENA arena = {0};
    SCOPED_BUFFER names = {0};
    struct error failure = {0};
    /* What cannot be listed here, a command cannot list either. */
    if (folder_names(folder, &arena, &names, &failure) < 0 && failure.code != EACCES)
        return error_copy(self->err, &failure);
    for (size_t i = 0; i < BUFFER_COUNT(&names, char *); i++) {
        const char *name = BUFFER_ITEMS(&names, char *)[i];
        if (propose(self, path_of("%s/%s", folder, name).text, origin,
                    needs_mention || is_litter(name)) < 0)
            return error_status(self->err);
    }
    return 0;
}

/* What follows the folder in the path, from its slash; or NULL if the path is not in it. */
static const char *path_below(const char *path, const char *folder)
{
    size_t size = folder ? strlen(folder) : 0;
    return size && !strncmp(path, folder, size) && (!path[size] || path[size] == '/') ? path + size
                                                                                      : NULL;
}

/* `folder` is where the text's script really lies, if that is outside the job. */
static int propose_path(struct search *self, const char *path, const char *folder)
{
    const char *home = getenv("HOME"), *mount_point = self->jobs->settings.mount_point, *rest;
    struct path full = path_of("%s", path);
    if (home && ((rest = path_below(path, "~")) || (rest = path_below(path, "$HOME"))))
        full = path_of("%s%s", home, rest);
    else if (mount_point && (rest = path_below(path, "$SIFTFS_MOUNT")))
        full = path_of("%s%s", mount_point, rest);
    else if (folder && (rest = strstr(path, "../")) && (*path != '/' || rest == path + 1))
        full = path_of("%s/%s", folder, rest);
    /* Two slashes start a URL's host. */
    return *full.text == '/' && full.text[1] != '/' ? propose(self, full.text, FROM_OUTSIDE, false)
                                                    : 0;
}

static int scan(struct search *self, struct text text, const char *folder)
{
    SCOPED_BUFFER paths = {0};
    if (text.size && !memchr(text.data, '\0', text.size))
        mentions_scan(&self->mentions, text, &paths);
    if (self->mentions.failed)
        return error_no_memory(self->err);
    for (size_t at = 0; at < paths.size; at += strlen(paths.data + at) + 1)
        if (propose_path(self, paths.data + at, folder) < 0)
            return error_status(self->err);
    return folder ? propose_entries(self, folder, FROM_OUTSIDE, true) : 0;
}

static bool is_script(struct search *self, const char *name, const char *path,
                      const struct stat *status)
{
    SCOPED_BUFFER start = {0};
    if (mentions_as_script(&self->mentions, name))
        return true;
    if (S_ISREG(status->st_mode) && status->st_size >= 2)
        load(path, 2, &start, &(struct error){0});
    self->mentions.failed |= start.failed;
    return text_is(buffer_text(&start), "#!");
}

static int add_own_folder(struct search *self, const char *folder, bool is_top,
                          struct cache_key *key);

static int add_own(struct search *self, const char *path, bool counts, struct cache_key *key)
{
    const char *name = path_base(path);
    struct stat status;
    SCOPED_BUFFER bytes = {0};
    if (lstat(path, &status) < 0)
        return 0;
    /* Under `siftfs run` the links stand for whatever lies beside the job file. */
    if (!counts || S_ISLNK(status.st_mode))
        return propose(self, path, FROM_JOB, !counts || self->jobs->settings.job_file);
    *key = cache_key_extend(*key, text_of(name));
    if (S_ISDIR(status.st_mode))
        return add_own_folder(self, path, false, key);
    if (add_content(path, &status, &bytes, key, self->err) < 0)
        return error_status(self->err);
    /* A later mention may show it to be a script, whose own mentions then count. */
    return is_named_in_command(self->work->stage, name) || is_script(self, name, path, &status)
               ? scan(self, buffer_text(&bytes), NULL)
               : propose(self, path, FROM_OUTSIDE, true);
}

static int add_own_folder(struct search *self, const char *folder, bool is_top,
                          struct cache_key *key)
{
    SCOPED_ARENA arena = {0};
    SCOPED_BUFFER names = {0};
    int status = folder_names(folder, &arena, &names, self->err);
    for (size_t i = 0; status == 0 && i < BUFFER_COUNT(&names, char *); i++) {
        const char *name = BUFFER_ITEMS(&names, char *)[i];
        const char *inner = arena_printf(&arena, "%s/%s", folder, name);
        if (!inner)
            return error_no_memory(self->err);
        if (!is_top || strcmp(name, self->spec->file_name) != 0)
            status = add_own(self, inner,
                             is_top ? counts_unmentioned(self, name) : !is_litter(name), key);
    }
    return status;
}

/* A command sees the mount, but our own threads do not. */
static struct path outside_mount(struct search *self, const char *path)
{
    const struct jobs_settings *settings = &self->jobs->settings;
    const char *inside = path_below(path, settings->mount_point), *rest;
    if (inside && (rest = path_below(inside, "/jobs")))
        return jobs_files(self->jobs, rest);
    if (inside && (rest = path_below(inside, "/data")))
        rest = settings->input_path(settings->local_inputs, rest + (*rest == '/'), &self->arena);
    else
        rest = inside ? NULL : path;
    return path_of("%s", rest ? rest : "");
}

/* False if the path leads nowhere. */
static bool resolve(struct search *self, const char *path, struct path *real, struct stat *status)
{
    struct path at = outside_mount(self, path), target = {0};
    for (int links = 0; links < MOST_LINKS && readlink(at.text, target.text, PATH_MAX - 1) > 0;
         links++) {
        int kept = *target.text == '/' ? 0 : (int)(path_base(at.text) - at.text);
        at = outside_mount(self, path_of("%.*s%s", kept, at.text, target.text).text);
        target = (struct path){0};
    }
    return realpath(at.text, real->text) && stat(real->text, status) == 0;
}

static int add_found(struct search *self, struct candidate found, const char *real,
                     const struct stat *status, bool is_read, bool is_own)
{
    const char *name = path_base(found.path);
    struct cache_key digest = cache_key_extend((struct cache_key){0}, text_of(name));
    SCOPED_BUFFER bytes = {0};
    if ((is_read || found.origin == FROM_JOB) && access(real, R_OK) == 0) {
        if (add_content(real, status, &bytes, &digest, self->err) < 0)
            return error_status(self->err);
    } else {
        int64_t identity[] = {status->st_size, nanos_of(status->st_mtim),
                              nanos_of(status->st_ctim)};
        cache_key_add(&digest, identity, sizeof identity);
    }
    if (key_table_add(&self->digests, (struct text){(char *)&digest, sizeof digest}) == KEY_ABSENT)
        return error_no_memory(self->err);
    struct path folder = path_of("%.*s", (int)(path_base(real) - 1 - real), real);
    return is_read ? scan(self, buffer_text(&bytes), is_own ? NULL : folder.text) : 0;
}

/* Returns 1 once there is no more to learn of it. */
static int consider(struct search *self, struct candidate candidate)
{
    const char *name = path_base(candidate.path);
    struct path real, own = {0};
    struct stat status;
    if (candidate.needs_mention && !mentions_file(&self->mentions, name))
        return 0;
    if (!resolve(self, candidate.path, &real, &status))
        return errno == ENOMEM ? error_no_memory(self->err) : 1;
    bool is_own = realpath(self->work->files, own.text) && path_below(real.text, own.text);
    if (S_ISDIR(status.st_mode)) {
        enum provenance origin =
            candidate.origin == FROM_JOB && !is_own ? FROM_LINKED : candidate.origin;
        bool needs_mention = origin == FROM_OUTSIDE || self->jobs->settings.job_file;
        return propose_entries(self, real.text, origin, needs_mention) < 0 ? error_status(self->err)
                                                                           : 1;
    }
    if (!S_ISREG(status.st_mode))
        return 1;
    bool is_read = is_script(self, name, real.text, &status) ||
                   (candidate.origin == FROM_JOB && is_named_in_command(self->work->stage, name));
    if (!is_read && candidate.origin == FROM_OUTSIDE)
        return 0;
    return add_found(self, candidate, real.text, &status, is_read, is_own) < 0
               ? error_status(self->err)
               : 1;
}

/* Each that counts may mention more, so it goes round until nothing new is settled. */
static int consider_all(struct search *self)
{
    for (bool has_news = true; has_news;) {
        has_news = false;
        for (size_t i = 0; i < BUFFER_COUNT(&self->candidates, struct candidate); i++) {
            struct candidate candidate = BUFFER_ITEMS(&self->candidates, struct candidate)[i];
            if (cancel_is_requested())
                return error_cancelled(self->err);
            int status = candidate.is_settled ? 0 : consider(self, candidate);
            if (status < 0)
                return status;
            BUFFER_ITEMS(&self->candidates, struct candidate)[i].is_settled |= status;
            has_news |= status;
        }
    }
    return self->mentions.failed || self->arena.failed ? error_no_memory(self->err) : 0;
}

int used_files_add(const struct work *work, const struct job *job, const struct job_spec *spec,
                   struct cache_key *key, struct error *err)
{
    struct search self = {.work = work, .spec = spec, .jobs = job->jobs, .err = err};
    int status = 0;
    for (enum stage_key each = KEY_MAP; each <= KEY_PIPE && status == 0; each++)
        if (work->stage->values[each])
            status = scan(&self, text_of(work->stage->values[each]), NULL);
    if (status == 0 && (status = add_own_folder(&self, work->files, true, key)) == 0)
        status = consider_all(&self);
    /* A sum, since a run's copy of the job's files may lead to them in another order. */
    uint128 sum = 0;
    for (uint32_t i = 0; i < self.digests.count; i++) {
        const char *digest = key_table_key(&self.digests, i).data;
        sum += (uint128)load_u64(digest) << 64 | load_u64(digest + 8);
    }
    if (self.digests.count)
        cache_key_add(key, &sum, sizeof sum);
    mentions_free(&self.mentions);
    buffer_free(&self.candidates);
    key_table_free(&self.proposed);
    key_table_free(&self.digests);
    arena_free(&self.arena);
    return status;
}
