/*
 * An input is a line of damage, and then a JSON file. What is stored of that file gets the damage,
 * and must then give the right rows or none.
 */
#include "engine/base/files.h"
#include "engine/cache/disk_cache.h"
#include "engine/jobs/storage/rows_file.h"
#include "tests/fuzz/fuzz.h"

#include <fcntl.h>
#include <glob.h>
#include <stdio.h>

/* Each three bytes name a place and the bits to flip. Two that are left over cut the end off. */
static void damage(struct buffer *bytes, struct text script)
{
    const uint8_t *at = (const uint8_t *)script.data, *end = at + script.size;
    for (; end - at >= 2 && bytes->size; at += 3) {
        size_t place = (size_t)(at[0] | at[1] << 8) % bytes->size;
        if (end - at == 2) {
            bytes->size = place;
            return;
        }
        bytes->data[place] = (char)(bytes->data[place] ^ at[2]);
    }
}

static void run_stage_rows(struct text script, const struct answer *expected)
{
    SCOPED_ANSWER stored =
        rig_ask((struct question){.path = "f.jsonl", .way = WAY_TWIN, .sink = &rows_sink});
    CHECK(!stored.err.code, "%s", stored.err.message);
    rig_clear();
    rig_add("rows", buffer_text(&stored.bytes), &rows_format);
    SCOPED_ANSWER whole = rig_ask_all("rows/out.jsonl", WAY_SPLIT);
    answers_check_same("whole rows", expected, &whole);

    damage(&stored.bytes, script);
    rig_clear();
    rig_add("rows", buffer_text(&stored.bytes), &rows_format);
    for (enum way way = WAY_USUAL; way <= WAY_SPLIT; way++) {
        SCOPED_ANSWER got = rig_ask((struct question){.path = "rows/out.jsonl", .way = way});
        if (got.err.code != EIO)
            answers_check_same("damaged rows", expected, &got);
    }
}

static void damage_file(const char *path, struct text script)
{
    SCOPED_FD fd = open(path, O_RDWR | O_CLOEXEC);
    SCOPED_BUFFER bytes = {0};
    size_t size = (size_t)lseek(fd, 0, SEEK_END);
    CHECK(buffer_reserve(&bytes, size) && file_read_at(fd, bytes.data, size, 0) == (ssize_t)size,
          "%s", path);
    bytes.size = size;
    damage(&bytes, script);
    CHECK(pwrite(fd, bytes.data, bytes.size, 0) == (ssize_t)bytes.size &&
              ftruncate(fd, (off_t)bytes.size) == 0,
          "%s", path);
}

static void remove_file(const char *path, struct text script)
{
    unlink(path);
}

static void visit_entries(void (*visit)(const char *path, struct text script), struct text script)
{
    char pattern[4096];
    glob_t found = {0};
    snprintf(pattern, sizeof pattern, "%s/entries/*", rig_scratch());
    glob(pattern, 0, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++)
        visit(found.gl_pathv[i], script);
    globfree(&found);
}

/* Three mounts in turn: one fills the cache, one finds it whole, and one finds it damaged. */
static void run_disk_cache(struct text script, const struct answer *expected)
{
    const struct cache_key key = {{1, 2}};
    for (int mount = 0; mount < 3; mount++) {
        if (mount == 2)
            visit_entries(damage_file, script);
        struct disk_cache *disk_cache =
            disk_cache_open(rig_scratch(), MIB * 16, &(struct error){0});
        CHECK(disk_cache, "%s", rig_scratch());
        if (mount == 0)
            disk_cache_write(disk_cache, key, buffer_text(&expected->bytes));
        SCOPED_ANSWER entry = {0};
        bool found = disk_cache_read(disk_cache, key, &entry.bytes);
        if (found || mount < 2)
            answers_check_same("an entry", expected, &entry);
        SCOPED_ANSWER got = rig_ask(
            (struct question){.path = "out.jsonl", .way = WAY_TWIN, .disk_cache = disk_cache});
        answers_check_same("a query with a cache", expected, &got);
        disk_cache_close(disk_cache);
    }
    visit_entries(remove_file, script);
}

static void run(struct text input, unsigned variant)
{
    const char *line_end = memchr(input.data, '\n', input.size);
    if (!line_end)
        return;
    rig_add("f.jsonl", text_between(line_end + 1, input.data + input.size), NULL);
    SCOPED_ANSWER expected = rig_ask((struct question){.path = "out.jsonl"});
    if (!expected.err.code)
        (variant ? run_disk_cache : run_stage_rows)(text_between(input.data, line_end), &expected);
}

const struct target cache_target = {"cache", run, 2};
