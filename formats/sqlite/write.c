/* out.sqlite: the rows go into a nameless database, whose bytes are then the result. */
#include "engine/base/files.h"
#include "engine/rows/names.h"
#include "formats/sqlite/insert.h"
#include "formats/sqlite/sqlite.h"

#include <fcntl.h>
#include <stdlib.h>

#define LABEL "out.sqlite"

struct state {
    int fd;
    sqlite3 *db;
    struct sqlite_inserter *inserter;
    struct arena arena;
};

/* With no journal, SQLite has no more use for the name once the file is open. */
static int open_nameless(struct state *state, const char *folder, struct error *err)
{
    char *path = arena_printf(&state->arena, "%s/.scratch-XXXXXX", folder);
    if (!path)
        return error_no_memory(err);
    if (folder_make(folder, err) < 0)
        return error_status(err);
    if ((state->fd = mkostemp(path, O_CLOEXEC)) < 0)
        return error_from_errno(err, "create a file in", folder);
    int status = sqlite_connect(path, SQLITE_OPEN_READWRITE, LABEL, &state->db, err);
    unlink(path);
    if (status == 0 && sqlite3_exec(state->db,
                                    "PRAGMA journal_mode=OFF; PRAGMA synchronous=OFF;"
                                    "PRAGMA page_size=16384; PRAGMA secure_delete=OFF; BEGIN",
                                    NULL, NULL, NULL) != SQLITE_OK)
        return sqlite_fail(state->db, LABEL, err);
    return status;
}

/* SQLite tells no two names apart by case, so a later one gets a suffix. */
static const char **distinct_names(const struct sink *sink, struct arena *arena, struct error *err)
{
    SCOPED_NAMES taken = {0};
    const char **names = ARENA_NEW(arena, const char *, sink->width);
    for (uint32_t column = 0; names && column < sink->width; column++) {
        const char *name = sink->names[column];
        for (unsigned suffix = 2; name && names_find(&taken, text_of(name)) != NAME_ABSENT;)
            name = arena_printf(arena, "%s_%u", sink->names[column], suffix++);
        if ((name ? names_add(&taken, text_of(name), err) : error_no_memory(err)) < 0)
            return NULL;
        names[column] = name;
    }
    if (!names)
        error_no_memory(err);
    return names;
}

static int create_table(const struct sink *sink, struct state *state, struct error *err)
{
    int most = sqlite3_limit(state->db, SQLITE_LIMIT_COLUMN, -1);
    if (!sink->width || sink->width > (uint32_t)most)
        return error_set(err, EINVAL, "the result has %u columns, and an SQLite table has 1 to %d",
                         sink->width, most);
    const char **names = distinct_names(sink, &state->arena, err);
    if (!names)
        return error_status(err);
    SCOPED_BUFFER sql = {0};
    buffer_printf(&sql, "CREATE TABLE result");
    for (uint32_t column = 0; column < sink->width; column++) {
        buffer_printf(&sql, column ? ", " : " (");
        sqlite_append_name(&sql, names[column]);
        buffer_printf(&sql, " %s", sqlite_declared_type(&sink->summaries[column]));
    }
    buffer_printf(&sql, ")");
    if (sql.failed)
        return error_no_memory(err);
    if (sqlite3_exec(state->db, sql.data, NULL, NULL, NULL) != SQLITE_OK)
        return sqlite_fail(state->db, LABEL, err);
    return sqlite_inserter_open(state->db, "result", names, sink->width, "", LABEL,
                                &state->inserter, err);
}

static int begin(struct sink *sink, struct error *err)
{
    struct state *state = sink->state = malloc(sizeof *state);
    if (!state)
        return error_no_memory(err);
    *state = (struct state){.fd = -1};
    if (open_nameless(state, sink->scratch_folder, err) < 0)
        return error_status(err);
    return create_table(sink, state, err);
}

static int append(struct sink *sink, struct text part, struct error *err)
{
    struct state *state = sink->state;
    /* Writing nothing still checks that the disk has room. */
    if (scratch_write(state->fd, text_of(""), 0, err) < 0)
        return error_status(err);
    return sqlite_inserter_add(state->inserter, part, err);
}

static int commit(struct sink *sink, struct error *err)
{
    struct state *state = sink->state;
    if (sqlite3_exec(state->db, "COMMIT", NULL, NULL, NULL) != SQLITE_OK)
        return sqlite_fail(state->db, LABEL, err);
    char *block = arena_alloc(&state->arena, 256 * KIB);
    if (!block)
        return error_no_memory(err);
    ssize_t got;
    for (uint64_t offset = 0; (got = file_read_at(state->fd, block, 256 * KIB, offset)) > 0;
         offset += (uint64_t)got)
        if (sink->output->write(sink->output, (struct text){block, (size_t)got}, err) < 0)
            return error_status(err);
    return got < 0 ? error_from_errno(err, "read from", "the cache") : 0;
}

static void release(struct sink *sink)
{
    struct state *state = sink->state;
    if (!state)
        return;
    sqlite_inserter_close(state->inserter);
    sqlite3_close(state->db);
    fd_drop(&state->fd);
    arena_free(&state->arena);
    free(state);
}

const struct sink_type sqlite_sink = {.extension = "sqlite",
                                      .needs_summaries = true,
                                      .begin = begin,
                                      .encode = sqlite_rows_encode,
                                      .append = append,
                                      .commit = commit,
                                      .release = release};
