#include "fs/parked.h"

#include "fs/caller.h"

#include <stdlib.h>

/* The kernel interrupts a request only once, so after a harmless signal /proc must be watched. */
static bool is_cancelled(struct cancel_token *cancel_token)
{
    const struct parked *parked = (struct parked *)cancel_token;
    return parked->mount->ending ||
           (fuse_req_interrupted(parked->request) && caller_is_ending(parked->caller));
}

static void count_parked(struct mount *mount, int change)
{
    pthread_mutex_lock(&mount->lock);
    mount->parked += (unsigned)change;
    pthread_cond_broadcast(&mount->all_answered);
    pthread_mutex_unlock(&mount->lock);
}

static void *wait_and_answer(void *argument)
{
    struct parked *parked = argument;
    struct mount *mount = parked->mount;
    cancel_token_adopt(&parked->cancel_token);
    parked->answer(parked);
    free(parked);
    count_parked(mount, -1);
    return NULL;
}

void park(const struct parked *parked)
{
    struct mount *mount = mount_of(parked->request);
    struct parked *copy = malloc(sizeof *copy);
    count_parked(mount, 1);
    if (copy) {
        *copy = *parked;
        copy->cancel_token.is_cancelled = is_cancelled;
        copy->mount = mount;
        copy->caller = fuse_req_ctx(parked->request)->pid;
    }
    if (!copy || thread_start(NULL, wait_and_answer, copy, &(struct error){0}) < 0) {
        free(copy);
        fuse_reply_err(parked->request, ENOMEM);
        count_parked(mount, -1);
    }
}

struct asker parked_asker(struct cancel_token *cancel_token)
{
    return (struct asker){cancel_token, ((struct parked *)cancel_token)->caller};
}

void parked_dismiss_all(struct mount *mount)
{
    mount->ending = true;
    pthread_mutex_lock(&mount->lock);
    while (mount->parked)
        pthread_cond_wait(&mount->all_answered, &mount->lock);
    pthread_mutex_unlock(&mount->lock);
}

void reply_failure(fuse_req_t request, int code)
{
    /* ENOSYS turns a call off for the whole mount, and the others ask for a retry. */
    bool is_special = code == ENOSYS || code == ESTALE || code == EAGAIN ||
                      (code == EINTR && mount_of(request)->ending);
    fuse_reply_err(request, is_special || code == ECANCELED ? EIO : code);
}
