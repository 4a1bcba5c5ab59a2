#include "engine/run/admission.h"

#include "engine/base/budget.h"
#include "engine/base/clock.h"
#include "engine/base/credentials.h"
#include "engine/base/timer.h"

#include <semaphore.h>
#include <stdlib.h>
#include <unistd.h>

static const int64_t LOOK_NANOS = 15 * NANOS_PER_MILLI, FULL_LOOK_NANOS = NANOS_PER_SECOND;
/* A run is stalled after so many looks; and after the second, so surely that memory is no bar. */
enum { STALLED_LOOKS = 2, STUCK_LOOKS = 60 };
enum { LEAST_PLACES = 4, MOST_STALLED = 64 };

struct lane_queue {
    struct ticket *active, *waiting; /* the second in the order of their turns */
    uint64_t turn;                   /* of the last to be admitted */
};

struct admission {
    struct engine *engine;
    unsigned places; /* in each lane */
    struct timer watch;
    _Atomic unsigned queued;
    pthread_mutex_t lock; /* guards the lanes */
    struct lane_queue lanes[LANES];
};

struct inputs {
    uint64_t files, weight;
    bool is_decoded, is_live;
};

static void add_inputs(const struct relation *relation, size_t task_bytes, struct inputs *sum)
{
    uint64_t weight = 0;
    for (uint32_t i = 0; i < listing_count(&relation->listing); i++) {
        const struct input_file *file = listing_file(&relation->listing, i);
        weight +=
            (file->identity.size - file->start_offset) * (file->compression ? 4 : 1) + 4 * KIB;
        sum->is_decoded |= input_file_is_decoded(file);
        sum->is_live |= file->access == ACCESS_LIVE;
    }
    const struct step *first = relation->query->steps;
    bool is_brief = first && first->kind == STEP_HEAD && first->limit <= BATCH_ROWS;
    sum->weight += is_brief ? MIN(weight, task_bytes) : weight;
    sum->files += listing_count(&relation->listing);
    for (uint32_t i = 0; i < relation->side_count; i++)
        add_inputs(&relation->sides[i], task_bytes, sum);
}

/* The pool bounds the tasks at work, but lets each run have one. */
static size_t bytes_of_task(size_t input_bytes)
{
    return 12 * input_bytes + MIB;
}

void ticket_size(struct ticket *ticket, const struct request *request)
{
    enum { BYTES_OF_FILE = 1 << 10, BYTES_OF_ENCODER = 12 << 20 };
    const struct engine *engine = request->engine;
    struct inputs inputs = {0};
    add_inputs(&request->relation, engine->task_bytes, &inputs);
    uint64_t weight = request->leaf.kind >= LEAF_PLAN && !request->tree.has_pivot
                          ? inputs.files * 4 * KIB
                      : inputs.is_live ? UINT64_MAX
                                       : inputs.weight;
    ticket->lane = inputs.is_live        ? LANE_SERVERS
                   : weight <= 32 * KIB  ? LANE_TINY
                   : weight <= 8 * MIB   ? LANE_SMALL
                   : weight <= 512 * MIB ? LANE_LARGE
                                         : LANE_HUGE;
    ticket->bytes = bytes_of_task(MIN(weight, engine->task_bytes)) + inputs.files * BYTES_OF_FILE;
    if (inputs.is_decoded)
        ticket->bytes += MIN(weight, (2 * engine->threads + 2) * engine->task_bytes);
    if (request->leaf.compression || !request->leaf.sink->is_text)
        ticket->bytes += MIN(4 * MIN(weight, UINT32_MAX), BYTES_OF_ENCODER);
}

/* The active runs of a lane, as a ticket of one user finds them. */
struct occupancy {
    unsigned all, working, own, unstuck;
};

static struct occupancy occupancy_of(const struct lane_queue *lane, uint64_t user)
{
    struct occupancy found = {0};
    for (const struct ticket *each = lane->active; each; each = each->next) {
        found.all++;
        found.working += each->idle_looks < STALLED_LOOKS;
        found.own += each->idle_looks < STALLED_LOOKS && each->user == user;
        found.unstuck += each->idle_looks < STUCK_LOOKS;
    }
    return found;
}

static bool is_full(const struct admission *self, struct occupancy lane)
{
    return lane.all >= 2 * self->places + MOST_STALLED;
}

/*
 * A lane may always have one run at work, however large. A user who has two leaves places and
 * memory for others. A quarter of the memory is left for rows.
 */
static bool may_start(const struct admission *self, const struct ticket *ticket)
{
    struct occupancy lane = occupancy_of(&self->lanes[ticket->lane], ticket->user);
    if (is_full(self, lane) || lane.working >= (lane.own ? 1 : 2) * self->places)
        return false;
    size_t room = budget_bytes() / 4 * (lane.own < 2 ? 3 : 2);
    return !lane.unstuck ||
           ((!lane.working || budget_reserved() + ticket->bytes <= room) && !budget_is_spent());
}

static void reserve(struct ticket *ticket, size_t bytes)
{
    budget_reserve(bytes);
    budget_release(ticket->reserved_bytes);
    ticket->reserved_bytes = bytes;
}

static void activate(struct lane_queue *lane, struct ticket *ticket)
{
    lane->turn = MAX(lane->turn, ticket->turn);
    ticket->next = lane->active;
    lane->active = ticket;
    reserve(ticket, ticket->bytes);
}

/* Returns the new end of the list of those whose wait is over. */
static struct ticket **take_admitted(struct admission *self, struct lane_queue *lane,
                                     struct ticket **last)
{
    const struct ticket *refused = NULL;
    bool may_pass = true; /* one that is refused for what its user already has */
    for (struct ticket **link = &lane->waiting, *ticket; (ticket = *link);) {
        bool is_next = !refused || (may_pass && ticket->user != refused->user);
        if (ticket->progress->cancelled) {
            *link = ticket->next;
        } else if (is_next && may_start(self, ticket)) {
            *link = ticket->next;
            activate(lane, ticket);
        } else {
            refused = is_next ? ticket : refused;
            may_pass &= !is_next || occupancy_of(lane, ticket->user).own >= 2;
            link = &ticket->next;
            continue;
        }
        self->queued--;
        *last = ticket;
        *(last = &ticket->next_admitted) = NULL;
    }
    if (lane->waiting)
        timer_set(&self->watch,
                  is_full(self, occupancy_of(lane, 0)) ? FULL_LOOK_NANOS : LOOK_NANOS);
    return last;
}

static void admit_and_unlock(struct admission *self)
{
    struct ticket *admitted = NULL, **last = &admitted;
    for (struct lane_queue *lane = self->lanes; lane < self->lanes + LANES; lane++)
        last = take_admitted(self, lane, last);
    pthread_mutex_unlock(&self->lock);
    for (struct ticket *ticket; (ticket = admitted); ticket->admit(ticket))
        admitted = ticket->next_admitted;
}

/* A stalled run's reservation gives way to what it really holds, which the resident size shows. */
static void look_for_stalls(struct timer *watch)
{
    struct admission *self = CONTAINER_OF(watch, struct admission, watch);
    pthread_mutex_lock(&self->lock);
    for (struct lane_queue *lane = self->lanes; lane < self->lanes + LANES; lane++) {
        bool has_queue = lane->waiting && !is_full(self, occupancy_of(lane, 0));
        for (struct ticket *each = has_queue ? lane->active : NULL; each; each = each->next) {
            bool is_idle = thread_is_asleep(each->thread) &&
                           !pool_is_working_for(self->engine->pool, each->thread);
            each->idle_looks = is_idle ? each->idle_looks + 1 : 0;
            reserve(each, each->idle_looks < STALLED_LOOKS ? each->bytes : 0);
        }
    }
    admit_and_unlock(self);
}

/* A user's next turn follows their last; that of a user with none waiting is the lane's next. */
static void enqueue(struct lane_queue *lane, struct ticket *ticket)
{
    ticket->turn = lane->turn + 1;
    for (const struct ticket *each = lane->waiting; each; each = each->next)
        if (each->user == ticket->user)
            ticket->turn = each->turn + 1;
    struct ticket **link = &lane->waiting;
    while (*link && (*link)->turn <= ticket->turn)
        link = &(*link)->next;
    ticket->next = *link;
    *link = ticket;
}

bool admission_apply(struct admission *self, struct ticket *ticket)
{
    struct lane_queue *lane = &self->lanes[ticket->lane];
    ticket->user = credentials_user(credentials_current());
    ticket->bytes = MIN(ticket->bytes, budget_bytes() / 8 * 3);
    pthread_mutex_lock(&self->lock);
    bool is_admitted = !lane->waiting && may_start(self, ticket);
    if (is_admitted) {
        activate(lane, ticket);
    } else {
        enqueue(lane, ticket);
        self->queued++;
        /* Behind another of its user's, it has the timer set already. */
        if (ticket->turn == lane->turn + 1)
            timer_set(&self->watch, 0);
    }
    pthread_mutex_unlock(&self->lock);
    return is_admitted;
}

void admission_leave(struct admission *self, struct ticket *ticket)
{
    pthread_mutex_lock(&self->lock);
    struct ticket **link = &self->lanes[ticket->lane].active;
    while (*link && *link != ticket)
        link = &(*link)->next;
    if (!*link) {
        pthread_mutex_unlock(&self->lock);
        return;
    }
    *link = ticket->next;
    reserve(ticket, 0);
    admit_and_unlock(self);
}

void admission_review(struct admission *self)
{
    timer_set(&self->watch, 0);
}

unsigned admission_queued(const struct admission *self)
{
    return self->queued;
}

struct waiting_ticket {
    struct ticket ticket;
    sem_t admitted;
};

static void end_wait(struct ticket *ticket)
{
    sem_post(&((struct waiting_ticket *)ticket)->admitted);
}

static void run_here(struct admission *self, const struct ticket *sized, void (*run)(void *),
                     void *argument)
{
    struct waiting_ticket own = {.ticket = {.lane = sized->lane,
                                            .bytes = sized->bytes,
                                            .progress = sized->progress,
                                            .admit = end_wait,
                                            .thread = gettid()}};
    sem_init(&own.admitted, 0, 0);
    if (!admission_apply(self, &own.ticket))
        while (sem_wait(&own.admitted) < 0)
            continue;
    run(argument);
    admission_leave(self, &own.ticket);
}

void admission_run_request(const struct request *request, const struct progress *progress,
                           void (*run)(void *argument), void *argument)
{
    struct ticket ticket = {.progress = progress};
    ticket_size(&ticket, request);
    run_here(request->engine->admission, &ticket, run, argument);
}

void admission_run_stage(struct admission *self, const struct progress *progress,
                         void (*run)(void *stage), void *stage)
{
    run_here(self,
             &(struct ticket){.lane = LANE_STAGES,
                              .bytes = bytes_of_task(self->engine->task_bytes),
                              .progress = progress},
             run, stage);
}

struct admission *admission_start(struct engine *engine, struct error *err)
{
    struct admission *self = calloc(1, sizeof *self);
    if (!self) {
        error_no_memory(err);
        return NULL;
    }
    self->engine = engine;
    self->places = MAX(engine->threads, LEAST_PLACES);
    if (timer_start(&self->watch, look_for_stalls, err) == 0)
        return self;
    free(self);
    return NULL;
}

void admission_stop(struct admission *self)
{
    if (self)
        timer_stop(&self->watch);
    free(self);
}
