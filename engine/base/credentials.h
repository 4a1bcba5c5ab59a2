/*
 * The guest whom a thread works for, on a mount that several users share. NULL is the owner. New
 * threads and pool jobs work for the same one as the thread that started them.
 */
#pragma once

#include "engine/base/error.h"

#include <sys/types.h>

/* Never changed or freed, and equal credentials have the same address. */
struct viewer {
    uint32_t uid, gid, group_count;
    gid_t groups[];
};

/* NULL if memory runs out. */
const struct viewer *viewer_find(uid_t uid, gid_t gid, const gid_t *groups, size_t count);
const struct viewer *viewer_current(void);
void viewer_adopt(const struct viewer *viewer);
/* What tells it from any other, also in another process. Empty for the owner. */
struct text viewer_text(const struct viewer *viewer);

/* Call once, before any viewer is adopted. False if this process cannot take on credentials. */
bool credentials_prepare(void);
/*
 * Until they are returned, this thread alone reaches files as its viewer would. They may nest.
 * False with errno set if that failed; they are to be returned all the same.
 */
bool credentials_borrow(void);
void credentials_return(const bool *borrowed); /* keeps errno */
#define SCOPED_CREDENTIALS __attribute__((cleanup(credentials_return))) const bool

/* A new thread has its creator's credentials, even borrowed ones, until it calls viewer_inherit().
 */
struct heritage {
    const struct viewer *viewer;
    bool is_borrowing;
};
struct heritage viewer_heritage(void);
void viewer_inherit(struct heritage heritage);
