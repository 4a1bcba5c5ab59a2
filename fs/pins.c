#include "fs/pins.h"

#include "engine/base/clock.h"

#include <stdlib.h>

static const int64_t FRESH_NANOS = 10 * NANOS_PER_SECOND, SPENT_NANOS = 50 * NANOS_PER_MILLI;

struct pin {
    struct pin *next;
    pid_t caller;
    struct node *node;
    bool spent;
    int64_t expires;
};

void pins_sweep(struct mount *mount, bool all)
{
    int64_t now = all ? INT64_MAX : clock_nanos(CLOCK_MONOTONIC);
    struct pin *expired = NULL;
    pthread_mutex_lock(&mount->lock);
    for (struct pin **link = &mount->pins, *pin; (pin = *link);) {
        if (pin->expires > now) {
            link = &pin->next;
        } else {
            *link = pin->next;
            pin->next = expired;
            expired = pin;
        }
    }
    pthread_mutex_unlock(&mount->lock);
    for (struct pin *pin; (pin = expired); free(pin)) {
        expired = pin->next;
        node_release(&mount->nodes, pin->node);
    }
}

bool pin_add(struct mount *mount, pid_t caller, struct node *node)
{
    struct pin *pin = malloc(sizeof *pin);
    if (!pin) {
        node_release(&mount->nodes, node);
        return false;
    }
    pthread_mutex_lock(&mount->lock);
    *pin =
        (struct pin){mount->pins, caller, node, false, clock_nanos(CLOCK_MONOTONIC) + FRESH_NANOS};
    mount->pins = pin;
    pthread_mutex_unlock(&mount->lock);
    return true;
}

static bool is_for(const struct pin *pin, pid_t caller, const char *path)
{
    return pin->caller == caller && pin->node->credentials == credentials_current() &&
           !strcmp(pin->node->path, path);
}

struct node *pin_find(struct mount *mount, pid_t caller, const char *path)
{
    pins_sweep(mount, false);
    pthread_mutex_lock(&mount->lock);
    const struct pin *pin = mount->pins;
    while (pin && !is_for(pin, caller, path))
        pin = pin->next;
    struct node *node = pin ? pin->node : NULL;
    if (node)
        node_refer(&mount->nodes, node);
    pthread_mutex_unlock(&mount->lock);
    return node;
}

static void spend(struct pin *pin)
{
    if (!pin->spent)
        pin->expires = pin->caller ? 0 : clock_nanos(CLOCK_MONOTONIC) + SPENT_NANOS;
    pin->spent = true;
}

void pins_abandon(struct mount *mount, pid_t caller)
{
    pthread_mutex_lock(&mount->lock);
    for (struct pin *pin = mount->pins; pin; pin = pin->next)
        if (pin->caller == caller)
            spend(pin);
    pthread_mutex_unlock(&mount->lock);
}

enum pin_state pin_spend(struct mount *mount, pid_t caller, const struct node *node)
{
    enum pin_state state = PIN_NONE;
    pthread_mutex_lock(&mount->lock);
    for (struct pin *pin = mount->pins; pin && state != PIN_FRESH; pin = pin->next) {
        if (!is_for(pin, caller, node->path))
            continue;
        state = pin->spent ? PIN_SPENT : PIN_FRESH;
        spend(pin);
    }
    pthread_mutex_unlock(&mount->lock);
    pins_sweep(mount, false);
    return state;
}
