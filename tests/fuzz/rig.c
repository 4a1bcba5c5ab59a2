/* The linker sends the calls named __wrap_ here; see rules.mk. */
#include "engine/base/simd.h"
#include "formats/files/csv/index.h"
#include "formats/files/json/fast_scan.h"
#include "formats/files/xml/flat.h"
#include "formats/registry.h"
#include "formats/stores/local/container.h"
#include "tests/fuzz/fuzz.h"

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>

enum { MOST_FILES = 8, MOST_ANSWER_BYTES = 1 << 20 };

static struct file {
    struct stream stream;
    const char *name;
    struct text bytes;
    struct store_entry entry;
} files[MOST_FILES];
static size_t file_count;
static enum way way;

static ssize_t read_at(struct stream *stream, void *to, size_t size, uint64_t offset,
                       struct error *err)
{
    struct text bytes = ((struct file *)stream)->bytes;
    size = offset < bytes.size ? MIN(size, bytes.size - offset) : 0;
    if (size)
        memcpy(to, bytes.data + offset, size);
    return (ssize_t)size;
}

static int identify(struct stream *stream, struct identity *out, struct error *err)
{
    *out = ((struct file *)stream)->entry.identity;
    return 0;
}

static void keep_open(struct stream *stream)
{
}

void rig_clear(void)
{
    file_count = 0;
}

void rig_add(const char *name, struct text bytes, const struct format *format)
{
    CHECK(file_count < MOST_FILES, "%s", name);
    struct identity identity = {.inode = XXH3_64bits(bytes.data, bytes.size), .size = bytes.size};
    files[file_count++] = (struct file){{read_at, identify, .close = keep_open},
                                        name,
                                        bytes,
                                        {.format = format, .identity = identity}};
}

static struct file *find(const char *path, struct error *err)
{
    for (size_t i = 0; i < file_count; i++)
        if (!strcmp(files[i].name, path))
            return &files[i];
    error_record(err, ENOENT, "no such file");
    return NULL;
}

static int stat_path(struct store *store, const char *path, struct store_entry *out,
                     struct error *err)
{
    const struct file *file = *path ? find(path, err) : NULL;
    *out = file ? file->entry : (struct store_entry){.kind = ENTRY_FOLDER};
    return file || !*path ? 0 : error_status(err);
}

static int list(struct store *store, const char *path, store_visitor *visit, void *context,
                struct error *err)
{
    int status = 0;
    for (size_t i = 0; i < file_count && status == 0; i++)
        status = visit(context, files[i].name, &files[i].entry);
    return status;
}

static int open_path(struct store *store, const char *path, struct stream **out, struct error *err)
{
    return (*out = (struct stream *)find(path, err)) ? 0 : error_status(err);
}

const struct catalog *rig_catalog(void)
{
    static struct store store = {.stat = stat_path, .list = list, .open = open_path};
    static struct container_store opened;
    static struct catalog catalog;
    container_store_init(&opened, &store, REGISTRY_CONTAINERS, rig_scratch());
    catalog = registry_catalog(&opened.base);
    return &catalog;
}

static int remove_one(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    return remove(path);
}

static void remove_scratch(void)
{
    nftw(rig_scratch(), remove_one, 8, FTW_DEPTH | FTW_PHYS);
}

const char *rig_scratch(void)
{
    static char *folder;
    if (!folder) {
        const char *parent = getenv("TMPDIR");
        CHECK(asprintf(&folder, "%s/siftfs-fuzz-XXXXXX", parent ? parent : "/tmp") > 0 &&
                  mkdtemp(folder),
              "%s", strerror(errno));
        atexit(remove_scratch);
    }
    return folder;
}

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl*) */

/* One thread does all, so that an input always takes the same course. */
void __wrap_pool_submit(struct pool *pool, struct pool_job *job)
{
    job->run(job);
    job->done = true;
}

void __wrap_pool_wait(struct pool *pool, struct pool_job *job)
{
}

static void index_nothing(struct text block, char separator, char line_end, struct index *index)
{
    *index = (struct index){.ends = index->ends};
}

indexer *__real_index_choose(void);
indexer *__wrap_index_choose(void)
{
    return way == WAY_LIBRARY ? index_nothing : __real_index_choose();
}

static size_t fast_scan_nothing(struct fast_scanner *fast, const char *block, size_t stop)
{
    return 0;
}

const struct fast_scan_ops *__real_fast_scan_choose(void);
const struct fast_scan_ops *__wrap_fast_scan_choose(void)
{
    static struct fast_scan_ops library;
    library = (struct fast_scan_ops){fast_scan_nothing, fast_scan_portable.skip_value};
    return way == WAY_LIBRARY ? &library : __real_fast_scan_choose();
}

int __real_flat_take(struct flat *flat, struct window *window, uint64_t stop, bool *ran_out);
int __wrap_flat_take(struct flat *flat, struct window *window, uint64_t stop, bool *ran_out)
{
    *ran_out = false;
    return way == WAY_LIBRARY ? 0 : __real_flat_take(flat, window, stop, ran_out);
}

/* NOLINTEND(bugprone-reserved-identifier,cert-dcl*) */

struct collector {
    struct restartable base;
    struct buffer *bytes;
};

static int collect(struct output *output, struct text bytes, struct error *err)
{
    struct buffer *collected = ((struct collector *)output)->bytes;
    if (collected->size + bytes.size > MOST_ANSWER_BYTES)
        return error_set(err, EFBIG, "the answer is too long to compare");
    buffer_append_text(collected, bytes);
    return buffer_check(collected, err);
}

static bool refuse_restart(struct restartable *output)
{
    return false;
}

/* The sizes follow from the question and the files, so that a saved input repeats its fault. */
static void size_engine(struct engine *engine, struct question question)
{
    engine->task_bytes = 64 * KIB;
    engine->block_bytes = 4 * KIB;
    engine->held_limit = question.way == WAY_SPLIT ? 0 : 64 * MIB;
    if (question.way != WAY_SPLIT && question.way != WAY_TWIN)
        return;
    uint64_t hash = XXH3_64bits_withSeed(question.path, strlen(question.path),
                                         files[0].entry.identity.inode + question.way);
    size_t size = files[0].bytes.size;
    engine->task_bytes = 1 + size / 12 + hash % (1 + size / 2);
    engine->block_bytes = 1 + (hash >> 32) % 200;
}

struct answer rig_ask(struct question question)
{
    static struct engine engine;
    engine = (struct engine){.catalog = rig_catalog(),
                             .cache_folder = rig_scratch(),
                             .threads = 2,
                             .disk_cache = question.disk_cache};
    size_engine(&engine, question);
    enum simd_level best = simd_level;
    simd_level = question.way >= WAY_TWIN ? SIMD_PORTABLE : best;
    bool has_avx512 = simd_has_avx512;
    simd_has_avx512 &=
        question.way == WAY_USUAL || (question.way == WAY_SPLIT && engine.task_bytes % 2);
    way = question.way;

    SCOPED_ARENA arena = {0};
    const char *path = question.path;
    struct leaf leaf = {.sink = question.sink};
    if (!leaf.sink && leaf_find(engine.catalog, path_base(path), &leaf))
        path = arena_copy(&arena, text_between(path, path_base(path)));
    if (!leaf.sink || leaf.kind == LEAF_PROGRESS)
        leaf_find(engine.catalog, "out.csv", &leaf);

    struct answer answer = {0};
    struct collector collector = {{{collect}, .restart = refuse_restart}, &answer.bytes};
    struct request request = {0};
    int status = request_open(&request, &engine, path, leaf, NULL, &answer.err);
    if (status == 0)
        status = request_run(&request, &(struct progress){0}, &collector.base, &answer.err);
    request_free(&request);
    simd_level = best;
    simd_has_avx512 = has_avx512;
    CHECK(status < 0 ? answer.err.code && *answer.err.message : !status && !answer.err.code,
          "%s gave %d: %s", question.path, status, answer.err.message);
    CHECK(engine.held_bytes == 0, "%s", question.path);
    return answer;
}

void answer_free(struct answer *answer)
{
    buffer_free(&answer->bytes);
}

static struct text shown(const struct answer *answer)
{
    return answer->err.code || !answer->bytes.size ? text_of(answer->err.message)
                                                   : buffer_text(&answer->bytes);
}

void answers_check_same(const char *path, const struct answer *expected, const struct answer *got)
{
    struct text a = shown(expected), b = shown(got);
    CHECK(expected->err.code ? got->err.code : !got->err.code && text_equal(a, b),
          "%s gave\n%.*s\nand then, in way %d,\n%.*s", path, (int)a.size, a.data, way, (int)b.size,
          b.data);
}

struct answer rig_ask_all(const char *path, enum way last)
{
    struct answer usual = rig_ask((struct question){.path = path});
    for (enum way other = WAY_SPLIT; other <= last; other++) {
        SCOPED_ANSWER answer = rig_ask((struct question){.path = path, .way = other});
        answers_check_same(path, &usual, &answer);
        CHECK(!strcmp(usual.err.message, answer.err.message), "%s said\n%s\nand in way %d\n%s",
              path, usual.err.message, other, answer.err.message);
    }
    return usual;
}
