#include "engine/base/locks.h"

#include "engine/base/buffer.h"

#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static unsigned users;         /* under the mutex */
static struct buffer unclosed; /* int; under the mutex */

void locks_begin(void)
{
    pthread_mutex_lock(&mutex);
    users++;
    pthread_mutex_unlock(&mutex);
}

void locks_end(void)
{
    pthread_mutex_lock(&mutex);
    if (--users == 0) {
        for (size_t i = 0; i < BUFFER_COUNT(&unclosed, int); i++)
            close(BUFFER_ITEMS(&unclosed, int)[i]);
        buffer_free(&unclosed);
    }
    pthread_mutex_unlock(&mutex);
}

/* Unlike F_GETLK, this also sees the process's own locks. */
static bool is_locked(int fd)
{
    struct flock whole = {.l_type = F_WRLCK, .l_whence = SEEK_SET};
    return fcntl(fd, F_OFD_GETLK, &whole) == 0 && whole.l_type != F_UNLCK;
}

void locks_close(int fd)
{
    if (fd < 0)
        return;
    pthread_mutex_lock(&mutex);
    if (users && is_locked(fd))
        buffer_append(&unclosed, &fd, sizeof fd);
    else
        close(fd);
    pthread_mutex_unlock(&mutex);
}
