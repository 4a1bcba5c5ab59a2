/* A write's token, for the schemes that need no server, in each state that a crash can leave. */
#include "formats/databases/sqlite/scheme.h"
#include "formats/registry.h"
#include "formats/sources/folder.h"
#include "tests/unit/unit.h"

#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static char folder[64];
static struct source *source;

static int enter_folder(void **state)
{
    snprintf(folder, sizeof folder, "/tmp/siftfs-tokens-XXXXXX");
    return mkdtemp(folder) ? chdir(folder) : -1;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    return remove(path);
}

static int remove_folder(void **state)
{
    source->close(source);
    return chdir("/") || nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

static void open_source(const struct scheme *scheme, const char *url)
{
    static const char *const nothing[] = {NULL};
    struct source_settings settings = {
        .name = "s", .url = url, .writable = true, .folder = folder, .hidden = nothing};
    assert_int_equal(scheme->open(&settings, &source, &(struct error){0}), 0);
}

/* Appends one row. Returns what `deliver` did. */
static int append(const char *path, const char *token, bool commits)
{
    struct catalog catalog = registry_catalog(NULL);
    struct write_order order = {.path = path, .mode = WRITE_APPEND, .token = token};
    struct error err = {0};
    struct delivery *delivery;
    int status = source->deliver(source, &catalog, &order, &delivery, &err);
    if (status)
        return status;
    struct sink sink = {.type = delivery->sink,
                        .width = 1,
                        .names = (const char *[]){"id"},
                        .summaries = &(struct summary){.types = 1 << COLUMN_INTEGER},
                        .scratch_folder = folder,
                        .settings = delivery->sink_settings};
    struct value seven = value_integer(7);
    SCOPED_BUFFER part = {0};
    assert_int_equal(sink.type->begin(&sink, &err), 0);
    assert_int_equal(sink.type->encode(&sink, &(struct cells){&seven, 1, 1, 1}, &part, &err), 0);
    assert_int_equal(sink.type->append(&sink, buffer_text(&part), &err), 0);
    assert_int_equal(sink.type->commit ? sink.type->commit(&sink, &err) : 0, 0);
    assert_int_equal(commits ? delivery->commit(delivery, &err) : 0, 0);
    delivery->close(delivery);
    return 0;
}

static void check_tokens(const char *path)
{
    assert_int_equal(append(path, "a", false), 0);
    assert_int_equal(
        source->store->stat(source->store, path, &(struct store_entry){0}, &(struct error){0}),
        -ENOENT);
    assert_int_equal(append(path, "a", true), 0);
    assert_int_equal(append(path, "b", true), 0);
    assert_int_equal(append(path, "a", true), 1);
}

static void sqlite_commits_a_token_with_its_rows(void **state)
{
    open_source(&sqlite_scheme, "sqlite:s.db");
    check_tokens("t");
}

static void touch(const char *path)
{
    assert_int_equal(close(open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600)), 0);
}

static void a_file_is_committed_by_its_rename_alone(void **state)
{
    open_source(&folder_scheme, "file:.");
    check_tokens("t.csv");
    touch(".siftfs/begun.part");
    touch(".siftfs/marked.part");
    touch(".siftfs/marked.done");
    touch(".siftfs/swept.part");
    touch(".siftfs/swept.done");
    assert_int_equal(append("t.csv", "marked", true), 0);
    assert_int_equal(access(".siftfs/begun.part", F_OK), -1);
    assert_int_equal(append("t.csv", "swept", true), 0);
    char text[32] = {0};
    int fd = open("t.csv", O_RDONLY | O_CLOEXEC);
    assert_true(read(fd, text, sizeof text - 1) > 0);
    close(fd);
    assert_string_equal(text, "id\n7\n7\n7\n7\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(sqlite_commits_a_token_with_its_rows, enter_folder,
                                        remove_folder),
        cmocka_unit_test_setup_teardown(a_file_is_committed_by_its_rename_alone, enter_folder,
                                        remove_folder)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
