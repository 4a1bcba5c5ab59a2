/* A run uses the job's files as they were at its start. */
#include "engine/base/files.h"
#include "engine/jobs/schedule/schedule.h"

#include <fcntl.h>
#include <sys/stat.h>

enum { MOST_COPIED_BYTES = 16 << 20 };

/* Such a folder may hold anything, the data too. So only the small files named are copied. */
static int copy_among_others(struct job_run *run, const char *job_file, struct error *err)
{
    struct path folder = path_of("%.*s", (int)(path_base(job_file) - job_file), job_file);
    SCOPED_ARENA arena = {0};
    SCOPED_BUFFER names = {0};
    if (folder_make(run->files.text, err) < 0 || folder_names(folder.text, &arena, &names, err) < 0)
        return error_status(err);
    for (size_t i = 0; i < BUFFER_COUNT(&names, char *); i++) {
        const char *name = BUFFER_ITEMS(&names, char *)[i];
        struct path from = path_of("%s%s", folder.text, name),
                    to = path_of("%s/%s", run->files.text, name);
        struct stat status;
        bool is_copied = strstr(run->spec.text, name) && lstat(from.text, &status) == 0 &&
                         S_ISREG(status.st_mode) && status.st_size <= MOST_COPIED_BYTES;
        if (is_copied ? file_copy(from.text, to.text, err) < 0 : symlink(from.text, to.text) < 0)
            return error_from_errno(err, "link to", from.text);
    }
    return 0;
}

/* As in Hadoop, a script runs though nobody has made it executable. Only the copy changes. */
static int allow_scripts(const char *files, struct error *err)
{
    SCOPED_ARENA arena = {0};
    SCOPED_BUFFER names = {0};
    if (folder_names(files, &arena, &names, err) < 0)
        return error_status(err);
    for (size_t i = 0; i < BUFFER_COUNT(&names, char *); i++) {
        struct path path = path_of("%s/%s", files, BUFFER_ITEMS(&names, char *)[i]);
        SCOPED_FD fd = open(path.text, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
        char start[2];
        if (fd >= 0 && read(fd, start, 2) == 2 && !memcmp(start, "#!", 2) && fchmod(fd, 0700) < 0)
            return error_from_errno(err, "change the mode of", path.text);
    }
    return 0;
}

static bool uses_files(const struct job_spec *spec)
{
    for (uint32_t i = 0; i < spec->count; i++)
        if (stage_has_commands(&spec->stages[i]) || spec->stages[i].values[KEY_SCHEMA])
            return true;
    return spec->header.values[KEY_ON_FAILURE] || spec->header.values[KEY_ON_SUCCESS];
}

int run_copy_files(struct job_run *run, struct error *err)
{
    struct job *job = run->job;
    const char *job_file = job->jobs->settings.job_file;
    if (!uses_files(&run->spec))
        return 0;
    if ((job_file ? copy_among_others(run, job_file, err)
                  : file_copy(jobs_files(job->jobs, job->name).text, run->files.text, err)) < 0)
        return error_status(err);
    return allow_scripts(run->files.text, err);
}
