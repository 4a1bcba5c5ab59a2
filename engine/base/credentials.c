#include "engine/base/credentials.h"

#include <linux/capability.h>
#include <pthread.h>
#include <search.h>
#include <stdlib.h>
#include <sys/fsuid.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { NOBODY = 65534 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static void *known; /* under the lock */

static const struct credentials *owner;
static struct __user_cap_data_struct own_capabilities[_LINUX_CAPABILITY_U32S_3];

static _Thread_local const struct credentials *current;
static _Thread_local unsigned borrowings;
static _Thread_local bool has_borrowed;

struct text credentials_text(const struct credentials *credentials)
{
    if (!credentials)
        return text_of("");
    return (struct text){(const char *)credentials,
                         sizeof *credentials + credentials->group_count * sizeof(gid_t)};
}

static int compare_credentials(const void *a, const void *b)
{
    struct text x = credentials_text(a), y = credentials_text(b);
    return x.size != y.size ? COMPARE(x.size, y.size) : memcmp(a, b, x.size);
}

const struct credentials *credentials_find(uid_t uid, gid_t gid, const gid_t *groups, size_t count)
{
    struct credentials *new = malloc(sizeof *new + count * sizeof *groups);
    if (!new)
        return NULL;
    *new = (struct credentials){uid, gid, (uint32_t)count};
    if (count)
        memcpy(new->groups, groups, count * sizeof *groups);
    pthread_mutex_lock(&lock);
    struct credentials **place = tsearch(new, &known, compare_credentials),
                       *found = place ? *place : NULL;
    pthread_mutex_unlock(&lock);
    if (found != new)
        free(new);
    return found;
}

const struct credentials *credentials_current(void)
{
    return current;
}

void credentials_adopt(const struct credentials *credentials)
{
    current = credentials;
}

/* glibc's setgroups() would change every thread, and setfsuid() reports no failure. */
static bool set_ids(const struct credentials *credentials)
{
    if (syscall(SYS_setgroups, credentials->group_count, credentials->groups) < 0)
        return false;
    setfsgid(credentials->gid);
    setfsuid(credentials->uid);
    return (gid_t)setfsgid((gid_t)-1) == credentials->gid &&
           (uid_t)setfsuid((uid_t)-1) == credentials->uid;
}

static bool call_on_capabilities(long call, struct __user_cap_data_struct *sets)
{
    struct __user_cap_header_struct this_thread = {.version = _LINUX_CAPABILITY_VERSION_3};
    return syscall(call, &this_thread, sets) == 0;
}

static bool become(const struct credentials *credentials)
{
    struct __user_cap_data_struct none[] = {own_capabilities[0], own_capabilities[1]};
    none[0].effective = none[1].effective = 0;
    return set_ids(credentials) && call_on_capabilities(SYS_capset, none);
}

static bool become_owner(void)
{
    return call_on_capabilities(SYS_capset, own_capabilities) && set_ids(owner);
}

bool credentials_prepare(void)
{
    int count = getgroups(0, NULL);
    gid_t *groups = count < 0 ? NULL : calloc((size_t)count + 1, sizeof *groups);
    if (groups && getgroups(count, groups) == count)
        owner = credentials_find(geteuid(), getegid(), groups, (size_t)count);
    free(groups);
    if (!owner || !call_on_capabilities(SYS_capget, own_capabilities))
        return false;
    bool is_able = become(&(struct credentials){NOBODY - (geteuid() == NOBODY), NOBODY, 0});
    return become_owner() && is_able;
}

bool credentials_borrow(void)
{
    if (!current)
        return true;
    if (borrowings++ == 0)
        has_borrowed = become(current);
    if (!has_borrowed)
        errno = EACCES;
    return has_borrowed;
}

/* Only a kernel that is out of memory refuses, and a thread cannot go on as somebody else. */
static void restore(void)
{
    int code = errno;
    if (!become_owner())
        abort();
    errno = code;
}

void credentials_return(const bool *borrowed)
{
    if (current && --borrowings == 0)
        restore();
}

struct inherited_credentials credentials_to_inherit(void)
{
    return (struct inherited_credentials){current, borrowings > 0};
}

void credentials_inherit(struct inherited_credentials inherited)
{
    current = inherited.credentials;
    if (inherited.is_borrowing)
        restore();
}
