/*
 * The inputs, with the stages' rows among them:
 *
 *   @job.stage    a file of rows, or with each = _file a folder of them
 *   @job.a,b      a folder of those of the stages that have rows
 *   @.ID/...      what a stage is still making, known only to that stage
 */
#include "engine/base/clock.h"
#include "engine/base/files.h"
#include "engine/jobs/state/stored_files.h"
#include "engine/jobs/storage/rows_file.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>

enum { NOT_OURS = 1, A_CHOICE = 2 };

/* The start of a path that names stages. */
struct reference {
    struct text job, stages;
    const char *rest;
};

static struct text take_stage(struct text *names)
{
    const char *comma = memchr(names->data, ',', names->size);
    struct text name = {names->data, comma ? (size_t)(comma - names->data) : names->size};
    *names = text_between(name.data + name.size + (comma != NULL), names->data + names->size);
    return name;
}

static int explain_absence(struct job *job, struct text stage, struct error *err)
{
    struct stage_entry entry = job_stage_entry(job, stage);
    SCOPED_JOB_SPEC spec = {0};
    if (entry.state == STATE_NEW &&
        (job_load_spec(job, &spec, &(struct error){0}) < 0 || !spec_find(&spec, stage)))
        return error_set(err, ENOENT, "the job \"%s\" has no stage \"%s\"", job->name,
                         excerpt_of(stage).text);
    return error_set(err, STAGE_HAS_NO_OUTPUT, "@%s.%s has no output: its state is %s", job->name,
                     excerpt_of(stage).text, STATE_NAMES[entry.state]);
}

static int locate_stage(struct job *job, struct text stage, const char *rest, struct path *out,
                        struct error *err)
{
    struct stage_entry entry = job_stage_entry(job, stage);
    *out = path_of("%s/rows%s", output_folder(job->jobs, entry.output).text, rest);
    return *entry.output.text ? 0 : explain_absence(job, stage, err);
}

static int locate_choice(struct job *job, struct reference reference, struct path *out,
                         struct error *err)
{
    struct text chosen = {reference.rest + (*reference.rest == '/'), 0};
    chosen.size = strcspn(chosen.data, "/");
    bool has_rows = false;
    for (struct text names = reference.stages; names.size;) {
        struct text stage = take_stage(&names);
        struct error failure = {0};
        if (text_equal(stage, chosen))
            return locate_stage(job, stage, chosen.data + chosen.size, out, err);
        has_rows |= locate_stage(job, stage, "", out, &failure) == 0;
        if (failure.code == ENOENT)
            return error_copy(err, &failure);
    }
    if (chosen.size)
        return error_set(err, ENOENT, "no stage \"%s\" there", excerpt_of(chosen).text);
    return has_rows ? A_CHOICE
                    : error_set(err, STAGE_HAS_NO_OUTPUT, "none of @%s.%s has an output", job->name,
                                excerpt_of(reference.stages).text);
}

bool stage_path_split(const char *path, struct text *job, struct text *stages)
{
    const char *end = strchrnul(path, '/');
    const char *dot = *path == '@' ? memrchr(path, '.', (size_t)(end - path)) : NULL;
    if (dot) {
        *job = text_between(path + 1, dot);
        *stages = text_between(dot + 1, end);
    }
    return dot && name_is_stage(*stages);
}

/* Returns 0 with the real path, NOT_OURS or A_CHOICE. */
static int locate(struct jobs *jobs, const char *path, struct path *out, struct error *err)
{
    struct reference reference;
    if (!stage_path_split(path, &reference.job, &reference.stages))
        return NOT_OURS;
    reference.rest = reference.stages.data + reference.stages.size;
    if (!reference.job.size && reference.stages.size == sizeof(struct id) - 1) {
        *out = path_of("%s/outputs/%s", jobs->settings.folder, reference.stages.data);
        return 0;
    }
    SCOPED_JOB *job = job_take(jobs, reference.job, &(struct error){0});
    if (!job)
        return NOT_OURS;
    if (memchr(reference.stages.data, ',', reference.stages.size))
        return locate_choice(job, reference, out, err);
    return locate_stage(job, reference.stages, reference.rest, out, err);
}

static bool holds_bytes(const char *path)
{
    static const char end[] = "/" STAGE_SCRATCH "/" SCRATCH_BYTES;
    size_t size = strlen(path);
    return size >= sizeof end && !strcmp(path + size - (sizeof end - 1), end);
}

/* A file of rows never changes. Its identity carries the digest, for fingerprints. */
static int open_real(const char *path, struct store_entry *out, struct error *err)
{
    struct stat status;
    struct rows_trailer trailer = {0};
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0 || fstat(fd, &status) < 0) {
        errno = errno == ENOTDIR || errno == ENAMETOOLONG ? ENOENT : errno;
        error_record_errno(err, "open", "a stage's rows");
    } else if (S_ISDIR(status.st_mode)) {
        *out = (struct store_entry){.kind = ENTRY_FOLDER};
    } else if (holds_bytes(path)) {
        /* One stage may make several in turn, which the cache must not take for one another. */
        *out = (struct store_entry){.identity = {(uint64_t)nanos_of(status.st_ctim),
                                                 XXH3_64bits(path, strlen(path)),
                                                 (uint64_t)status.st_size, 1, 1}};
    } else if (rows_trailer_read(fd, &trailer, err) == 0) {
        *out = (struct store_entry){
            .format = &rows_format,
            .identity = {trailer.digest.words[0], XXH3_64bits(path, strlen(path)),
                         (uint64_t)status.st_size, (int64_t)(trailer.digest.words[1] >> 8), 1}};
    }
    if (err->code)
        fd_drop(&fd);
    return err->code ? error_status(err) : fd;
}

static int stat_path(struct store *store, const char *path, struct store_entry *out,
                     struct error *err)
{
    struct jobs *jobs = (struct jobs *)store;
    struct path real;
    int status = locate(jobs, path, &real, err);
    if (status == NOT_OURS)
        return jobs->inputs->stat(jobs->inputs, path, out, err);
    *out = (struct store_entry){.kind = ENTRY_FOLDER};
    if (status)
        return MIN(status, 0);
    SCOPED_FD fd = open_real(real.text, out, err);
    return MIN(fd, 0);
}

static int visit_name(struct store *store, const char *folder, struct text name,
                      store_visitor *visit, void *context, struct error *err)
{
    struct path path = path_of("%s/%.*s", folder, (int)name.size, name.data);
    struct store_entry entry;
    struct error failure = {0};
    if (stat_path(store, path.text, &entry, &failure) == 0)
        return visit(context, path_base(path.text), &entry);
    return failure.code == STAGE_HAS_NO_OUTPUT ? 0 : error_copy(err, &failure);
}

/* A folder of rows that has lost a file would pass for a smaller one. */
static int list_rows(struct jobs *jobs, const char *path, const struct path *real,
                     struct arena *arena, struct buffer *names, struct error *err)
{
    struct id output = {0};
    const char *below = real->text + strlen(output_folder(jobs, output).text);
    memcpy(output.text, below, sizeof output.text - 1);
    int status = folder_names(real->text, arena, names, err);
    if (status == 0)
        status = stored_files_are_damaged(jobs, output, STORED_ROWS, err);
    struct path now;
    if (status < 0 || locate(jobs, path, &now, err) < 0)
        return error_status(err);
    if (strcmp(now.text, real->text) != 0) {
        /* A run has just replaced the folder. */
        names->size = 0;
        return list_rows(jobs, path, &now, arena, names, err);
    }
    return status ? error_set(err, EIO, "%s: the stored rows are damaged; `start` makes them again",
                              path)
                  : 0;
}

static int list(struct store *store, const char *path, store_visitor *visit, void *context,
                struct error *err)
{
    struct jobs *jobs = (struct jobs *)store;
    struct path real;
    int kind = locate(jobs, path, &real, err), status = MIN(kind, 0);
    if (kind == NOT_OURS)
        return jobs->inputs->list(jobs->inputs, path, visit, context, err);
    struct text job, stages = {0};
    if (kind == A_CHOICE)
        stage_path_split(path, &job, &stages);
    while (status == 0 && stages.size)
        status = visit_name(store, path, take_stage(&stages), visit, context, err);
    SCOPED_ARENA arena = {0};
    SCOPED_BUFFER names = {0};
    if (kind == 0)
        status = list_rows(jobs, path, &real, &arena, &names, err);
    for (size_t i = 0; status == 0 && i < BUFFER_COUNT(&names, char *); i++)
        status =
            visit_name(store, path, text_of(BUFFER_ITEMS(&names, char *)[i]), visit, context, err);
    return status;
}

struct rows_stream {
    struct stream base;
    int fd;
    struct identity identity;
};

static ssize_t read_at(struct stream *stream, void *to, size_t size, uint64_t offset,
                       struct error *err)
{
    ssize_t got = file_read_at(((struct rows_stream *)stream)->fd, to, size, offset);
    return got < 0 ? error_from_errno(err, "read", "a stage's rows") : got;
}

static int identify(struct stream *stream, struct identity *out, struct error *err)
{
    *out = ((struct rows_stream *)stream)->identity;
    return 0;
}

static void close_stream(struct stream *stream)
{
    close(((struct rows_stream *)stream)->fd);
    free(stream);
}

int stage_rows_open(const char *real_path, struct stream **out, struct error *err)
{
    struct store_entry entry = {0};
    int fd = open_real(real_path, &entry, err);
    struct rows_stream *stream = fd < 0 ? NULL : malloc(sizeof *stream);
    if (!stream) {
        fd_drop(&fd);
        return error_no_memory(err);
    }
    *stream = (struct rows_stream){
        {.read_at = read_at, .identify = identify, .close = close_stream}, fd, entry.identity};
    *out = &stream->base;
    return 0;
}

int stage_rows_locate(const struct input_file *file, struct path *real_path, struct error *err)
{
    if (locate((struct jobs *)file->store, file->path, real_path, &(struct error){0}) != 0)
        return error_set(err, INPUT_CHANGED, "%s is gone", file->path);
    return 0;
}

static int open_path(struct store *store, const char *path, struct stream **out, struct error *err)
{
    struct jobs *jobs = (struct jobs *)store;
    struct path real;
    struct error failure = {0};
    int status = locate(jobs, path, &real, &failure);
    if (status == NOT_OURS)
        return jobs->inputs->open(jobs->inputs, path, out, err);
    return status ? error_set(err, ENOENT, "%s is gone", path)
                  : stage_rows_open(real.text, out, err);
}

const struct store stage_store = {.stat = stat_path, .list = list, .open = open_path};
