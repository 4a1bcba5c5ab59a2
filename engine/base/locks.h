/*
 * Closing any descriptor of a file drops every POSIX lock that the process holds on it. A database
 * library relies on such locks, and the same file may also be open as a plain input. Any thread
 * may call these.
 */
#pragma once

/* Call around the life of whatever takes POSIX locks. They nest. */
void locks_begin(void);
void locks_end(void);

/* Closes an input's descriptor, or if the file is locked, does so at the last locks_end(). */
void locks_close(int fd); /* accepts -1 */
