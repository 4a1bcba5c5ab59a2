#include "fs/bar.h"

#include "engine/base/clock.h"

#include <stdio.h>
#include <unistd.h>

void bar_draw(double share, const char *label)
{
    static const char full[] = "##############################";
    const int width = sizeof full - 1;
    share = MIN(share, 1);
    /* Without wrapping, a long label is cut at the terminal's edge. */
    fprintf(stderr, "\r\033[?7l[%-*.*s] %3.0f%% %s\033[K\033[?7h", width, (int)(share * width),
            full, share * 100, label);
}

static void draw(const struct progress *progress)
{
    char label[32];
    double total = (double)MAX(progress->bytes_total, 1);
    snprintf(label, sizeof label, "of %.0f MB", total / 1e6);
    bar_draw((double)progress->bytes_done / total, label);
}

static void *animate(void *argument)
{
    struct bar *bar = argument;
    bool drawn = false;
    pthread_mutex_lock(&bar->lock);
    while (bar->running) {
        struct timespec next = timespec_of(clock_nanos(CLOCK_MONOTONIC) + 250 * NANOS_PER_MILLI);
        if (pthread_cond_clockwait(&bar->stop, &bar->lock, CLOCK_MONOTONIC, &next) == ETIMEDOUT) {
            draw(bar->progress);
            drawn = true;
        }
    }
    pthread_mutex_unlock(&bar->lock);
    if (drawn)
        fputs(BAR_ERASE, stderr);
    return NULL;
}

void bar_start(struct bar *bar, const struct progress *progress)
{
    *bar = (struct bar){.progress = progress,
                        .lock = PTHREAD_MUTEX_INITIALIZER,
                        .stop = PTHREAD_COND_INITIALIZER,
                        .running = isatty(STDERR_FILENO)};
    if (bar->running && thread_start(&bar->thread, animate, bar, &(struct error){0}) < 0)
        bar->running = false;
}

void bar_stop(struct bar *bar)
{
    if (!bar->running)
        return;
    pthread_mutex_lock(&bar->lock);
    bar->running = false;
    pthread_cond_signal(&bar->stop);
    pthread_mutex_unlock(&bar->lock);
    pthread_join(bar->thread, NULL);
}
