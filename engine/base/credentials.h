/*
 * The guest whom a thread works for, on a mount that several users share. NULL is the owner. New
 * threads and pool jobs work for the same one as the thread that started them.
 */
#pragma once

#include "engine/base/error.h"

#include <sys/types.h>

/* Never changed or freed, and equal credentials have the same address. */
struct credentials {
    uint32_t uid, gid, group_count;
    gid_t groups[];
};

/* NULL if memory runs out. */
const struct credentials *credentials_find(uid_t uid, gid_t gid, const gid_t *groups, size_t count);
const struct credentials *credentials_current(void);
void credentials_adopt(const struct credentials *credentials);
/* Equal for all credentials of one user. */
static inline uint64_t credentials_user(const struct credentials *credentials)
{
    return credentials ? credentials->uid : UINT64_MAX;
}
/* What tells it from any other, also in another process. Empty for the owner. */
struct text credentials_text(const struct credentials *credentials);

/* Call once, before any are adopted. False if this process cannot take on credentials. */
bool credentials_prepare(void);
/*
 * Until they are returned, this thread alone reaches files as its credentials would. They may nest.
 * False with errno set if that failed; they are to be returned all the same.
 */
bool credentials_borrow(void);
void credentials_return(const bool *borrowed); /* keeps errno */
#define SCOPED_CREDENTIALS __attribute__((cleanup(credentials_return))) const bool

/* A new thread has its creator's, even borrowed ones, until it calls credentials_inherit(). */
struct inherited_credentials {
    const struct credentials *credentials;
    bool is_borrowing;
};
struct inherited_credentials credentials_to_inherit(void);
void credentials_inherit(struct inherited_credentials inherited);
