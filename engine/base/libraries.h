/*
 * Loading all the shared libraries takes several times as long as a small query. So the program
 * calls them through stubs, which scripts/stubs makes, and each is loaded at its first call.
 * A program that was linked with no stubs, as the unit tests are, has them all from its start.
 *
 * A stub cannot return a failure: if its library does not load, the process ends with a message.
 * Any thread may call these.
 */
#pragma once

#include "engine/base/error.h"

/* For a process that must not end later for want of a library, such as a mount. */
int libraries_load_all(struct error *err);

typedef void library_function(void);

void library_set_up(library_function *member, void (*set_up)(void));

/* Runs `set_up` before any other call into the library that has the function `member`. */
#define LIBRARY_SET_UP(member, set_up)                                                             \
    __attribute__((constructor)) static void register_##set_up(void)                               \
    {                                                                                              \
        library_set_up((library_function *)(member), set_up);                                      \
    }
