#include "fs/generated.h"

#include "engine/base/files.h"
#include "fs/caller.h"
#include "fs/followed.h"
#include "fs/parked.h"
#include "fs/pins.h"

/* Never 0, which many programs take for an empty file without reading it. */
enum { PLACEHOLDER_BYTES = 4096, READ_BYTES = 1 << 20 };

static struct result *result_of_handle(const struct fuse_file_info *file)
{
    struct result *result;
    memcpy(&result, &file->fh, sizeof file->fh);
    return result;
}

static struct stat status_with_size(const struct mount *mount, const struct node *node,
                                    uint64_t size)
{
    struct stat status = examined_generated(mount).status;
    status.st_ino = inode_number(node->path);
    status.st_size = (off_t)size;
    status.st_blocks = (blkcnt_t)((size + 511) / 512);
    status.st_blksize = READ_BYTES;
    if (node->kind == NODE_FINISHED)
        status.st_mtim = node->made;
    else
        clock_gettime(CLOCK_REALTIME, &status.st_mtim);
    status.st_atim = status.st_mtim;
    /* tar does not open an empty file. It asks twice, and takes a new ctime for a change. */
    status.st_ctim = size ? status.st_mtim : mount->started;
    return status;
}

struct stat generated_status(const struct mount *mount, const struct node *node,
                             const struct examined *found)
{
    return status_with_size(mount, node,
                            node->kind == NODE_FINISHED     ? node->size
                            : found->sizing != SIZE_UNKNOWN ? (uint64_t)found->status.st_size
                                                            : PLACEHOLDER_BYTES);
}

/*
 * Makes the file, into parked->result, as far as `size`. Returns how many bytes there are, or
 * -WOULD_WAIT; or else replies with the failure.
 */
static int64_t generate(struct parked *parked, uint64_t size)
{
    const char *path = parked->node->path;
    const struct tree *tree = tree_of(&path);
    struct error err = {0};
    int64_t made = parked->result ? 0 : tree->generate(parked, path, &parked->result, &err);
    if (made >= 0)
        made = result_wait(parked->result, size, parked->asker.waker, &err);
    if (made < 0 && made != -WOULD_WAIT)
        reply_failure(parked->request, err.code);
    return made;
}

static bool answer_true_size(struct parked *parked)
{
    int64_t size = generate(parked, RESULT_WHOLE);
    if (size >= 0) {
        struct stat status = status_with_size(parked->mount, parked->node, (uint64_t)size);
        fuse_reply_attr(parked->request, &status, 0);
    }
    return size != -WOULD_WAIT;
}

static bool needs_true_size(pid_t caller, enum sizing sizing)
{
    enum caller_habit habit = sizing == SIZE_CERTAIN ? CALLER_LISTS : caller_habit(caller);
    return habit == CALLER_WAITS || (habit == CALLER_WALKS && sizing == SIZE_UNKNOWN);
}

void generated_getattr(fuse_req_t request, struct node *node, const struct fuse_file_info *file)
{
    struct mount *mount = mount_of(request);
    struct examined found = {0};
    const char *path = node->path;
    const struct tree *tree = tree_of(&path);
    /* Another's node, reached through a descriptor, must not get the size of this caller's file. */
    bool is_own = node->credentials == credentials_current();
    if (node->kind == NODE_PLACEHOLDER && !file && is_own)
        tree->examine(mount, path, &found);
    /* With a handle, this is a seek to the end of a stream, which must land at the real end. */
    if (node->kind == NODE_FOLLOWED && file) {
        fuse_reply_err(request, ESPIPE);
        return;
    }
    if (node->kind != NODE_PLACEHOLDER ||
        (!file && !(is_own && needs_true_size(fuse_req_ctx(request)->pid, found.sizing)))) {
        struct stat status = generated_status(mount, node, &found);
        fuse_reply_attr(request, &status, 0);
        return;
    }
    park(&(struct parked){.request = request,
                          .node = node,
                          .result = file ? result_share(result_of_handle(file)) : NULL,
                          .answer = answer_true_size});
}

static bool add_stream(struct mount *mount, struct result *result)
{
    pthread_mutex_lock(&mount->lock);
    bool has_room = buffer_reserve(&mount->streams, sizeof(void *));
    if (has_room)
        buffer_append(&mount->streams, &result, sizeof(void *));
    mount->streams.failed = false;
    pthread_mutex_unlock(&mount->lock);
    return has_room;
}

static void close_stream(struct mount *mount, struct result *result)
{
    pthread_mutex_lock(&mount->lock);
    struct result **stream = BUFFER_ITEMS(&mount->streams, struct result *);
    struct result *last = stream[BUFFER_COUNT(&mount->streams, void *) - 1];
    while (*stream != result)
        stream++;
    *stream = last;
    mount->streams.size -= sizeof(void *);
    pthread_mutex_unlock(&mount->lock);
    result_leave(result);
}

void generated_close_streams(struct mount *mount)
{
    while (mount->streams.size)
        close_stream(mount, *BUFFER_ITEMS(&mount->streams, struct result *));
    buffer_free(&mount->streams);
}

static bool answer_with_stream(struct parked *parked)
{
    int64_t size = generate(parked, 0);
    if (size < 0)
        return size != -WOULD_WAIT;
    if (!add_stream(parked->mount, parked->result)) {
        reply_failure(parked->request, ENOMEM);
        return true;
    }
    parked->file.fh = (uintptr_t)parked->result;
    parked->file.direct_io = true;
    if (fuse_reply_open(parked->request, &parked->file) != 0)
        close_stream(parked->mount, parked->result);
    parked->result = NULL;
    return true;
}

static void reply_finished(fuse_req_t request, struct node *node, struct fuse_file_info *file)
{
    struct nodes *nodes = &mount_of(request)->nodes;
    file->fh = (uintptr_t)node->result;
    file->keep_cache = true;
    if (fuse_reply_open(request, file) != 0)
        node_release(nodes, node);
}

static void send_to_finished_node(struct parked *parked, uint64_t size)
{
    struct node *node =
        nodes_finish(&parked->mount->nodes, parked->node->path, parked->result, size);
    parked->result = NULL;
    fuse_reply_err(parked->request,
                   node && pin_add(parked->mount, parked->caller, node) ? ESTALE : ENOMEM);
}

static bool answer_with_finished_node(struct parked *parked)
{
    int64_t size = generate(parked, RESULT_WHOLE);
    if (size >= 0)
        send_to_finished_node(parked, (uint64_t)size);
    return size != -WOULD_WAIT;
}

static struct text part_of(struct result *result, uint64_t offset, size_t size, char *room)
{
    struct result_bytes bytes = result_bytes(result);
    if (bytes.data)
        return (struct text){bytes.data + offset, size};
    return (struct text){room, (size_t)MAX(file_read_at(bytes.fd, room, size, offset), 0)};
}

static bool have_same_bytes(struct result *a, struct result *b, uint64_t size)
{
    char rooms[2][32 << 10];
    for (uint64_t at = 0; a != b && at < size; at += sizeof rooms[0]) {
        size_t part = MIN(size - at, sizeof rooms[0]);
        if (!text_equal(part_of(a, at, part, rooms[0]), part_of(b, at, part, rooms[1])))
            return false;
    }
    return true;
}

/* The caller came by a spent pin, and may be owed this node or a newer one. */
static bool answer_if_current(struct parked *parked)
{
    struct node *node = parked->node;
    int64_t size = generate(parked, RESULT_WHOLE);
    if ((uint64_t)size == node->size && have_same_bytes(parked->result, node->result, node->size)) {
        parked->used_node = NULL;
        reply_finished(parked->request, node, &parked->file);
    } else if (size >= 0) {
        send_to_finished_node(parked, (uint64_t)size);
    }
    return size != -WOULD_WAIT;
}

void generated_open(fuse_req_t request, struct node *node, struct fuse_file_info *file)
{
    struct mount *mount = mount_of(request);
    pid_t caller = fuse_req_ctx(request)->pid;
    struct parked parked = {.request = request, .node = node, .file = *file};
    if (node->credentials != credentials_current()) {
        fuse_reply_err(request, EACCES);
        return;
    }
    if (node->kind == NODE_FOLLOWED) {
        parked.answer = followed_answer_open;
    } else if (node->kind == NODE_FINISHED && node_use(&mount->nodes, node, -1)) {
        if (pin_spend(mount, caller, node) != PIN_SPENT || caller) {
            reply_finished(request, node, file);
            return;
        }
        parked.used_node = node;
        parked.answer = answer_if_current;
    } else if (node->kind == NODE_PLACEHOLDER && caller_habit(caller) == CALLER_STREAMS) {
        parked.answer = answer_with_stream;
    } else {
        parked.answer = answer_with_finished_node;
    }
    park(&parked);
}

void reply_from_file(fuse_req_t request, int fd, size_t size, uint64_t offset)
{
    struct fuse_bufvec bytes = FUSE_BUFVEC_INIT(size);
    bytes.buf[0].flags = FUSE_BUF_IS_FD | FUSE_BUF_FD_SEEK | FUSE_BUF_FD_RETRY;
    bytes.buf[0].fd = fd;
    bytes.buf[0].pos = (off_t)offset;
    fuse_reply_data(request, &bytes, 0);
}

/* It has a hold of its own, as the reader may close the file before the reply's call returns. */
static bool answer_read(struct parked *parked)
{
    struct error err = {0};
    int64_t made = generate(parked, parked->offset + 1);
    if (made < 0)
        return made != -WOULD_WAIT;
    if (result_borrow(parked->result, &err) < 0) {
        reply_failure(parked->request, err.code);
        return true;
    }
    uint64_t offset = MIN(parked->offset, (uint64_t)made);
    size_t size = MIN(parked->size, (uint64_t)made - offset);
    struct result_bytes bytes = result_bytes(parked->result);
    if (bytes.data || !size)
        fuse_reply_buf(parked->request, size ? bytes.data + offset : "", size);
    else
        reply_from_file(parked->request, bytes.fd, size, offset);
    result_return(parked->result);
    return true;
}

void generated_read(fuse_req_t request, struct node *node, size_t size, uint64_t offset,
                    const struct fuse_file_info *file)
{
    /* A read with no owner is for the page cache, as by sendfile, and would stop at a false size.
     */
    if (node_is_stream(node) && !file->lock_owner) {
        fuse_reply_err(request, EINVAL);
        return;
    }
    bool is_followed = node->kind == NODE_FOLLOWED;
    struct parked parked = {.request = request,
                            .node = node,
                            .file = *file,
                            .size = size,
                            .offset = offset,
                            .answer = is_followed ? followed_answer_read : answer_read,
                            .result = is_followed ? NULL : result_share(result_of_handle(file))};
    if (!is_followed && answer_read(&parked))
        result_leave(parked.result);
    else
        park(&parked);
}

void generated_release(struct mount *mount, struct node *node, const struct fuse_file_info *file)
{
    if (node->kind == NODE_PLACEHOLDER)
        close_stream(mount, result_of_handle(file));
    else if (node->kind == NODE_FOLLOWED)
        followed_release(file);
    else
        node_release(&mount->nodes, node);
}
