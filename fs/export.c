#include "fs/export.h"

#include "engine/base/files.h"
#include "engine/jobs/spec/spec.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/xattr.h>

/* The files that `each` made in an earlier run are known only by this attribute. */
#define MARK "user.siftfs.output"

/* It covers the name, so that a file which the user has renamed is no longer the job's. */
static struct cache_key mark_of(const struct export_place *place, const char *name)
{
    return cache_key_extend(place->job, text_of(name));
}

static int place_file(const struct export_place *place, const struct job_output *output,
                      struct error *err)
{
    struct path temporary = path_of("%s/.siftfs-output", place->folder);
    struct path path = path_of("%s/%s", place->folder, output->name);
    unlink(temporary.text);
    if ((place->may_link && link(output->path, temporary.text) == 0) ||
        file_copy(output->path, temporary.text, err) == 0) {
        SCOPED_FD fd = open(temporary.text, O_RDONLY | O_CLOEXEC);
        struct cache_key mark = mark_of(place, output->name);
        setxattr(temporary.text, MARK, &mark, sizeof mark, 0);
        if (fd < 0 || fsync(fd) < 0 || rename(temporary.text, path.text) < 0)
            error_record_errno(err, "write", path.text);
    }
    unlink(temporary.text);
    return err->code ? error_status(err) : 0;
}

/* An output's name is the job's to overwrite. One that only fits a pattern needs the mark. */
static int remove_earlier(const struct export_place *place, const char *pattern,
                          const struct key_table *fresh, struct error *err)
{
    SCOPED_ARENA arena = {0};
    SCOPED_BUFFER names = {0};
    if (folder_names(place->folder, &arena, &names, err) < 0)
        return error_status(err);
    for (size_t i = 0; i < BUFFER_COUNT(&names, char *); i++) {
        const char *name = BUFFER_ITEMS(&names, char *)[i];
        if (!pattern_may_give(pattern, name) || key_table_find(fresh, text_of(name)) != KEY_ABSENT)
            continue;
        struct path path = path_of("%s/%s", place->folder, name);
        struct cache_key mark = {0};
        lgetxattr(path.text, MARK, &mark, sizeof mark);
        if ((!strcmp(pattern, name) || cache_key_equal(mark, mark_of(place, name))) &&
            unlink(path.text) < 0)
            return error_from_errno(err, "remove", path.text);
    }
    return 0;
}

int export_outputs(const struct export_place *place, const struct job_output *outputs, size_t count,
                   struct error *err)
{
    SCOPED_KEY_TABLE fresh = {0};
    for (const struct job_output *output = outputs; output < outputs + count; output++) {
        if (!output->path || output->is_killed)
            continue;
        if (key_table_add(&fresh, text_of(output->name)) == KEY_ABSENT)
            return error_no_memory(err);
        if (place_file(place, output, err) < 0)
            return error_status(err);
    }
    for (const struct job_output *output = outputs; output < outputs + count; output++)
        if (!output->path && !output->is_killed &&
            remove_earlier(place, output->name, &fresh, err) < 0)
            return error_status(err);
    return folder_sync(place->folder, err);
}
