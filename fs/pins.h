/*
 * The kernel retries an open only once after ESTALE. So the finished node is pinned to the caller:
 * its lookups get that node until it has opened it, even if the inputs have moved on.
 *
 * Callers in other pid namespaces all have the id 0, and one may take another's pin. Their pins
 * therefore linger a moment after use, as spent pins, whose result has to be checked again.
 */
#pragma once

#include "fs/mount.h"

/* Takes over one user of the node. False if memory runs out. */
bool pin_add(struct mount *mount, pid_t caller, struct node *node);
/* The node pinned to this caller for this path, with a new reference; or NULL. */
struct node *pin_find(struct mount *mount, pid_t caller, const char *path);

enum pin_state { PIN_NONE, PIN_FRESH, PIN_SPENT };
/* The caller is opening the node, and has made itself a user. Returns what its pin was. */
enum pin_state pin_spend(struct mount *mount, pid_t caller, const struct node *node);
/* A request of the caller has failed, which ends any retry: its next open is a new one. */
void pins_abandon(struct mount *mount, pid_t caller);
/* Drops the pins that have expired, or all. */
void pins_sweep(struct mount *mount, bool all);
