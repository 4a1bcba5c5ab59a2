/* Reading jobs/. */
#include "fs/tree_jobs.h"

#include "engine/base/files.h"
#include "fs/parked.h"

#include <stdio.h>

#define SUCCEEDED "succeeded\n"
/* `wait` links to this unlisted name, so that what copies a tree neither waits nor fails there. */
#define WAIT_TARGET "out/.wait"

static const char *const PART_NAMES[] = {
    [PART_CTL] = "ctl",        [PART_STATUS] = "status", [PART_JSON] = "status.json",
    [PART_WAIT_LINK] = "wait", [PART_LOG] = "log",       [PART_ERROR] = "error",
    [PART_RUNS] = "runs.csv",  [PART_OUT] = "out"};

static struct job_place place_below(const struct mount *mount, const char *path)
{
    const char *rest = strchrnul(path, '/');
    struct job_place place = {*rest   ? PART_FILE
                              : *path ? PART_JOB
                                      : PART_TOP,
                              .name = path_base(path)};
    snprintf(place.job, sizeof place.job, "%.*s", (int)(rest - path), path);
    for (size_t part = 0; *rest && part < COUNT_OF(PART_NAMES); part++)
        if (!strcmp(rest + 1, PART_NAMES[part]))
            place.part = (enum job_part)part;
    /* A job that is older than runs.csv may have a file of that name, which it keeps. */
    if (place.part == PART_RUNS &&
        lstat(jobs_files(mount->jobs, path).text, &(struct stat){0}) == 0)
        place.part = PART_FILE;
    if (!strncmp(rest, "/out/", 5))
        place.part = strcmp(rest + 1, WAIT_TARGET) ? PART_OUTPUT : PART_WAIT;
    place.real = jobs_files(mount->jobs, place.part >= PART_FILE ? path : place.job);
    return place;
}

struct job_place job_place_of(const struct mount *mount, const char *path)
{
    return tree_of(&path) == &jobs_tree ? place_below(mount, path)
                                        : (struct job_place){.part = PART_OUTSIDE};
}

static int examine(struct mount *mount, const char *path, struct examined *out)
{
    struct job_place place = place_below(mount, path);
    *out = (struct examined){0};
    if (place.part == PART_TOP) {
        /* Guests see this much, so its times do not tell when jobs come and go. */
        *out = examined_folder(mount);
        out->status.st_mode = S_IFDIR | 0700;
        return 0;
    }
    if (lstat(place.real.text, &out->status) < 0)
        return -errno;
    if (place.part >= PART_FILE) {
        /* A count of links would leave out/ out, and mislead find. */
        out->status.st_nlink = 1;
        return 0;
    }
    *out = place.part == PART_OUT ? examined_folder(mount) : examined_generated(mount);
    if (place.part == PART_CTL) {
        out->kind = NODE_CONTROL;
        out->status.st_mode = S_IFREG | 0644;
    } else if (place.part == PART_WAIT_LINK) {
        out->kind = NODE_PLAIN;
        out->status.st_mode = S_IFLNK | 0777;
        out->status.st_size = sizeof WAIT_TARGET - 1;
    } else if (place.part == PART_WAIT) {
        out->status.st_size = sizeof SUCCEEDED - 1;
        out->sizing = SIZE_CERTAIN;
    } else if (place.part == PART_OUTPUT) {
        int64_t size = jobs_output_size(mount->jobs, place.job, place.name);
        out->status.st_size = MAX(size, 0);
        out->sizing = size > 0 ? SIZE_AS_LAST_MADE : SIZE_UNKNOWN;
        return size == -ENOENT ? -ENOENT : 0;
    }
    return 0;
}

static int list_outputs(struct mount *mount, const char *job, struct buffer *names)
{
    SCOPED_ARENA arena = {0};
    SCOPED_BUFFER outputs = {0};
    int status = jobs_outputs(mount->jobs, job, &arena, &outputs, &(struct error){0});
    for (size_t i = 0; i < BUFFER_COUNT(&outputs, struct job_output); i++)
        if (BUFFER_ITEMS(&outputs, struct job_output)[i].path)
            folder_list_add(names, BUFFER_ITEMS(&outputs, struct job_output)[i].name, S_IFREG);
    return status;
}

static int list(struct mount *mount, const char *path, struct buffer *names)
{
    struct job_place place = place_below(mount, path);
    if (place.part == PART_OUT)
        return list_outputs(mount, place.job, names);
    SCOPED_ARENA arena = {0};
    SCOPED_BUFFER own = {0};
    int status = folder_names(place.real.text, &arena, &own, &(struct error){0});
    for (size_t part = 0; place.part == PART_JOB && part < COUNT_OF(PART_NAMES); part++)
        if (place_below(mount, path_join(path, PART_NAMES[part]).text).part == part)
            folder_list_add(names, PART_NAMES[part],
                            part == PART_OUT         ? S_IFDIR
                            : part == PART_WAIT_LINK ? S_IFLNK
                                                     : S_IFREG);
    for (size_t i = 0; i < BUFFER_COUNT(&own, char *); i++) {
        const char *name = BUFFER_ITEMS(&own, char *)[i];
        struct stat entry;
        if (lstat(path_of("%s/%s", place.real.text, name).text, &entry) == 0)
            folder_list_add(names, name, entry.st_mode);
    }
    return status;
}

static int result_of_descriptor(int fd, struct result **out, struct error *err)
{
    struct stat status;
    if (fd < 0)
        return fd;
    if (fstat(fd, &status) < 0) {
        close(fd);
        return error_set(err, EIO, "could not read the file");
    }
    return (*out = result_of_file(fd, (uint64_t)status.st_size)) ? 0 : error_no_memory(err);
}

static int generate(struct parked *parked, const char *path, struct result **out, struct error *err)
{
    struct mount *mount = parked->mount;
    static const enum job_report reports[] = {
        [PART_STATUS] = REPORT_STATUS, [PART_JSON] = REPORT_JSON, [PART_ERROR] = REPORT_ERROR};
    struct job_place place = place_below(mount, path);
    struct asker *asker = &parked->asker;
    SCOPED_BUFFER text = {0};
    if (place.part == PART_OUTPUT)
        return result_of_descriptor(
            jobs_open_output(mount->jobs, place.job, place.name, asker, err), out, err);
    if (place.part == PART_LOG) {
        /* The log only grows, so its length at this moment makes a snapshot. */
        int fd = open(jobs_log(mount->jobs, place.job).text, O_RDONLY | O_CLOEXEC);
        if (fd >= 0)
            return result_of_descriptor(fd, out, err);
        if (errno != ENOENT)
            return error_from_errno(err, "open", "the log");
    } else if (place.part == PART_WAIT) {
        int status = jobs_wait(mount->jobs, place.job, asker, err);
        if (status < 0)
            return status;
        buffer_printf(&text, SUCCEEDED);
    } else if (place.part == PART_RUNS) {
        if (jobs_history(mount->jobs, place.job, &text, err) < 0)
            return error_status(err);
    } else {
        jobs_report(mount->jobs, place.job, reports[place.part], &text);
    }
    return (*out = result_of_buffer(&text)) ? 0 : error_no_memory(err);
}

static int open_file(struct mount *mount, const char *path, int flags)
{
    int fd = open(place_below(mount, path).real.text,
                  (flags & (O_ACCMODE | O_APPEND | O_TRUNC)) | O_NOFOLLOW | O_CLOEXEC);
    return fd < 0 ? -errno : fd;
}

static ssize_t read_link(struct mount *mount, const char *path, char *target, size_t size)
{
    struct job_place place = place_below(mount, path);
    ssize_t got = place.part == PART_WAIT_LINK ? snprintf(target, size, WAIT_TARGET)
                                               : readlink(place.real.text, target, size);
    return got < 0 ? -errno : got;
}

const struct tree jobs_tree = {.name = "jobs",
                               .examine = examine,
                               .list = list,
                               .generate = generate,
                               .open = open_file,
                               .read_link = read_link};
