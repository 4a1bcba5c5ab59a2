/* Cuts a query into steps where relation_run() would end a pipeline, with a shuffle between them.
 */
#include "engine/jobs/spark/cluster.h"
#include "engine/jobs/spark/serialized_plan.h"

#include <stdlib.h>

/* The most records that a task is given, in times task_bytes. */
enum { MOST_REDUCED = 32 };

struct walk {
    struct cluster *cluster;
    struct text serialized_plan;
    struct buffer relations;
};

/* The step that is being put together. */
struct leg {
    struct route route;
    struct buffer sides;         /* for each join so far, fields of records and then an empty one */
    struct buffer *remote_tasks; /* the tasks of the step before, and once it has run its own */
};

static int compare_samples(const void *a, const void *b)
{
    return text_compare(boundary_key_text(&((const struct sample *)a)->boundary),
                        boundary_key_text(&((const struct sample *)b)->boundary));
}

/* Puts a task for each range of keys in place of those whose records they are. */
static int shuffle(struct cluster *cluster, struct buffer *remote_tasks, struct error *err)
{
    SCOPED_BUFFER list = {0};
    SCOPED_BUFFER bounds = {0};
    for (uint32_t i = 0; i < remote_task_count(remote_tasks); i++)
        buffer_append(&list, REMOTE_TASKS(remote_tasks)[i].index,
                      REMOTE_TASKS(remote_tasks)[i].index_bytes);
    struct sample *samples = BUFFER_ITEMS(&list, struct sample);
    size_t count = BUFFER_COUNT(&list, struct sample);
    if (count)
        qsort(samples, count, sizeof *samples, compare_samples);
    uint64_t gathered = 0,
             target = cluster_task_bytes(cluster, remote_tasks_output_bytes(remote_tasks),
                                         MOST_REDUCED * cluster->work->engine->task_bytes);
    for (size_t i = 1; i < count; i++) {
        gathered += samples[i - 1].bytes;
        if (gathered >= target && compare_samples(&samples[i - 1], &samples[i]) < 0) {
            buffer_append(&bounds, &samples[i].boundary, sizeof(struct boundary_key));
            gathered = 0;
        }
    }
    if (list.failed || bounds.failed)
        return error_no_memory(err);
    if (cluster_shuffle_records(cluster, remote_tasks, buffer_text(&bounds), err) < 0)
        return error_status(err);
    remote_tasks->size = 0;
    return remote_tasks_add(remote_tasks, (uint32_t)BUFFER_COUNT(&bounds, struct boundary_key) + 1,
                            err);
}

static const char *doing(const struct relation *relation, const struct route *route)
{
    if (route->from == FROM_FILES)
        return route->to == TO_NAMES ? "finding columns" : "reading";
    switch (plan_stage(&relation->plan, route->first - 1)->kind) {
    case STAGE_GROUP:
        return "grouping";
    case STAGE_JOIN:
        return route->from == FROM_KEYS ? "joining" : "sorting";
    case STAGE_PICK:
        return route->from == FROM_KEYS ? "picking" : "sorting";
    default:
        return "sorting";
    }
}

static int run_leg(struct walk *walk, struct leg *leg, struct error *err)
{
    struct cluster *cluster = walk->cluster;
    const struct route *route = &leg->route;
    const struct relation *relation =
        BUFFER_ITEMS(&walk->relations, struct relation *)[route->relation];
    struct assignment assignment = {.doing = doing(relation, route),
                                    .reads_files = route->from == FROM_FILES,
                                    .is_fetched = route->to == TO_ROWS};
    cluster_begin_order(cluster, ORDER_QUERY, &assignment.order);
    buffer_append(&assignment.order, route, sizeof *route);
    field_put(&assignment.order, walk->serialized_plan);
    buffer_append_text(&assignment.order, buffer_text(&leg->sides));
    assignment.order.failed |= leg->sides.failed;
    leg->sides.size = 0;
    int status = assignment.reads_files ? 0 : shuffle(cluster, leg->remote_tasks, err);
    if (status == 0)
        status = cluster_step(cluster, &assignment, relation, route, leg->remote_tasks, err);
    buffer_free(&assignment.order);
    return status;
}

static int keep_side(void *owner, struct text records, struct error *err)
{
    field_put(owner, records);
    return buffer_check(owner, err);
}

/* Ends the step at the stage, and begins the one that reads the stage's records. */
static int turn_at(struct walk *walk, struct leg *leg, const struct stage *stage,
                   struct buffer *side, struct error *err)
{
    struct route *route = &leg->route;
    route->to = TO_STAGE;
    if (run_leg(walk, leg, err) < 0)
        return error_status(err);
    route->first = ++route->end;
    route->from = FROM_RECORDS;
    if (stage->kind != STAGE_JOIN && stage->kind != STAGE_PICK)
        return 0;
    /* A join needs the other side's records first. */
    buffer_append_text(side, buffer_text(leg->remote_tasks));
    leg->remote_tasks->size = 0;
    buffer_append_text(leg->remote_tasks, buffer_text(side));
    route->from = FROM_KEYS;
    if (buffer_check(side, err) < 0 || buffer_check(leg->remote_tasks, err) < 0 ||
        run_leg(walk, leg, err) < 0)
        return error_status(err);
    route->from = FROM_POSITIONS;
    return 0;
}

static int run_relation(struct walk *walk, const struct relation *relation, struct route ending,
                        struct buffer *remote_tasks, struct error *err);

static int add_stage(struct walk *walk, struct leg *leg, const struct stage *stage,
                     const struct relation *side_relation, struct error *err)
{
    SCOPED_BUFFER side = {0};
    struct route ending = {
        .to = TO_JOIN, .parent = leg->route.relation, .parent_stage = leg->route.end};
    if (side_relation && run_relation(walk, side_relation, ending, &side, err) < 0)
        return error_status(err);
    if (stage->kind > STAGE_JOIN ||
        remote_tasks_output_bytes(&side) > cluster_small_bytes(walk->cluster))
        return turn_at(walk, leg, stage, &side, err);
    leg->route.end++;
    if (!side_relation)
        return 0;
    if (cluster_fetch(walk->cluster, &side, keep_side, &leg->sides, err) < 0)
        return error_status(err);
    return keep_side(&leg->sides, (struct text){0}, err);
}

static int run_relation(struct walk *walk, const struct relation *relation, struct route ending,
                        struct buffer *remote_tasks, struct error *err)
{
    struct leg leg = {.route = ending, .remote_tasks = remote_tasks};
    while (BUFFER_ITEMS(&walk->relations, struct relation *)[leg.route.relation] != relation)
        leg.route.relation++;
    leg.route.skips_bad |= relation->query->read.skip_bad;
    const struct relation *side = relation->sides;
    int status = 0;
    for (const struct stage *stage = relation->plan.first; stage && status == 0;
         stage = stage->next)
        status = add_stage(walk, &leg, stage, stage->kind == STAGE_JOIN ? side++ : NULL, err);
    leg.route.to = ending.to;
    if (status == 0)
        status = run_leg(walk, &leg, err);
    buffer_free(&leg.sides);
    return status;
}

int cluster_query(struct cluster *cluster, struct relation *root, const struct relation *relation,
                  struct text serialized_plan, struct route ending, struct buffer *remote_tasks,
                  struct error *err)
{
    struct walk walk = {.cluster = cluster, .serialized_plan = serialized_plan};
    relations_list(root, &walk.relations);
    int status = walk.relations.failed ? error_no_memory(err)
                                       : run_relation(&walk, relation, ending, remote_tasks, err);
    buffer_free(&walk.relations);
    return status;
}
