/* siftfs query: one leaf to standard output, with no mount and nothing stored. */
#include "engine/base/hash_stream.h"
#include "engine/follow/follower.h"
#include "engine/run/service.h"
#include "fs/bar.h"
#include "fs/commands.h"
#include "fs/setup.h"

#include <semaphore.h>
#include <unistd.h>

struct printer {
    struct restartable base;
    struct buffer held;
    bool streaming;
    struct hash_stream *printed;
    struct bar bar;
};

static int print_bytes(struct text bytes, struct error *err)
{
    for (size_t done = 0; done < bytes.size;) {
        ssize_t wrote = write(STDOUT_FILENO, bytes.data + done, bytes.size - done);
        if (wrote < 0 && errno != EINTR)
            return error_from_errno(err, "write to", "standard output");
        done += (size_t)MAX(wrote, 0);
    }
    return 0;
}

static int print_all(struct printer *printer, struct text bytes, struct error *err)
{
    if (bar_is_running(&printer->bar) && isatty(STDOUT_FILENO))
        bar_stop(&printer->bar);
    hash_stream_add(printer->printed, bytes);
    return print_bytes(bytes, err);
}

static int print_held(struct printer *printer, struct error *err)
{
    struct text held = buffer_text(&printer->held);
    printer->streaming = true;
    printer->held.size = 0;
    return print_all(printer, held, err);
}

static int print(struct output *output, struct text bytes, struct error *err)
{
    struct printer *printer = (struct printer *)output;
    if (printer->streaming || printer->held.size + bytes.size > STREAM_AFTER_BYTES)
        return print_held(printer, err) < 0 ? error_status(err) : print_all(printer, bytes, err);
    buffer_append_text(&printer->held, bytes);
    return buffer_check(&printer->held, err);
}

static bool restart(struct restartable *output)
{
    struct printer *printer = (struct printer *)output;
    printer->held.size = 0;
    return !printer->streaming;
}

static uint128 digest(struct restartable *output)
{
    return hash_stream_digest(((struct printer *)output)->printed);
}

static int print_leaf(struct engine *engine, const char *folder, struct leaf leaf,
                      struct error *err)
{
    SCOPED_REQUEST request = {0};
    struct progress progress = {0};
    struct printer printer = {.base = {.output = {print}, .restart = restart, .digest = digest},
                              .printed = hash_stream_new()};
    if (!printer.printed)
        return error_no_memory(err);
    struct error failure = {0};
    bar_start(&printer.bar, &progress);
    if (request_open(&request, engine, folder, leaf, NULL, &failure) == 0 &&
        leaf.kind != LEAF_PROGRESS)
        request_run(&request, &progress, &printer.base, &failure);
    bar_stop(&printer.bar);
    if (leaf.kind == LEAF_PROGRESS)
        progress_print(failure.code ? "failed" : "idle", NULL, 0, &printer.held);
    else if (leaf.kind == LEAF_ERROR && failure.code)
        buffer_printf(&printer.held, "%s\n", failure.message);
    else if (failure.code)
        error_copy(err, &failure);
    int status = err->code ? error_status(err) : print_held(&printer, err);
    buffer_free(&printer.held);
    hash_stream_free(printer.printed);
    return status;
}

struct sleeper {
    struct waker waker;
    sem_t woken;
};

static void wake(struct waker *waker)
{
    sem_post(&((struct sleeper *)waker)->woken);
}

/* Only a failure or a signal ends it. */
static int print_followed(struct engine *engine, const char *path, struct error *err)
{
    struct followers followers = {.engine = engine};
    struct follower *follower;
    struct sleeper sleeper = {.waker.wake = wake};
    char block[64 << 10];
    if (follower_open(&followers, path, NULL, &follower, err) < 0)
        return error_status(err);
    sem_init(&sleeper.woken, 0, 0);
    for (uint64_t offset = 0; !err->code;) {
        ssize_t got =
            feed_read(follower_feed(follower), block, sizeof block, offset, &sleeper.waker, err);
        if (got == -WOULD_WAIT)
            sem_wait(&sleeper.woken);
        else if (got > 0 && print_bytes((struct text){block, (size_t)got}, err) == 0)
            offset += (uint64_t)got;
    }
    followers_stop(&followers);
    return error_status(err);
}

int command_query(const struct options *options, char *folder, const char *path, struct error *err)
{
    SCOPED_SETUP setup;
    if (setup_init(&setup, options, &folder, 1, false, err) < 0)
        return error_status(err);
    struct leaf leaf;
    bool has_leaf = leaf_find(&setup.catalog, path_base(path), &leaf);
    if (has_leaf && leaf.follows)
        return print_followed(&setup.engine, path, err);
    if (has_leaf)
        path = arena_copy(&setup.arena, text_between(path, path_base(path)));
    else
        leaf_find(&setup.catalog, "out.csv", &leaf);
    return path ? print_leaf(&setup.engine, path, leaf, err) : error_no_memory(err);
}
