#include "fs/followed.h"

static struct follower *follower_of_handle(const struct fuse_file_info *file)
{
    struct follower *follower;
    memcpy(&follower, &file->fh, sizeof file->fh);
    return follower;
}

bool followed_answer_open(struct parked *parked)
{
    const char *path = parked->node->path;
    struct follower *follower;
    struct error err = {0};
    tree_of(&path);
    if (follower_open(&parked->mount->followers, path, &parked->cancel_token, &follower, &err) <
        0) {
        reply_failure(parked->request, err.code);
        return true;
    }
    parked->file.fh = (uintptr_t)follower;
    parked->file.direct_io = true;
    if (fuse_reply_open(parked->request, &parked->file) != 0)
        follower_close(follower);
    return true;
}

bool followed_answer_read(struct parked *parked)
{
    SCOPED_BUFFER bytes = {0};
    struct error err = {0};
    ssize_t got = buffer_reserve(&bytes, parked->size)
                      ? feed_read(follower_feed(follower_of_handle(&parked->file)), bytes.data,
                                  parked->size, parked->offset, parked->asker.waker, &err)
                      : error_no_memory(&err);
    if (got > 0)
        fuse_reply_buf(parked->request, bytes.data, (size_t)got);
    else if (got != -WOULD_WAIT)
        reply_failure(parked->request, err.code);
    return got != -WOULD_WAIT;
}

void followed_release(const struct fuse_file_info *file)
{
    follower_close(follower_of_handle(file));
}
