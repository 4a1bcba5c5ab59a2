/* The executor that runs each pipeline of a plan as a step on Spark, with shuffles between. */
#include "engine/exec/sort/sorter.h"
#include "engine/jobs/spark/cluster.h"
#include "engine/jobs/spark/serialized_plan.h"

#include <stdlib.h>

/* The most records that a task is given, in times task_bytes. */
enum { MOST_REDUCED = 32 };

/* What the cluster has of one node. */
struct node_records {
    struct buffer remote_tasks; /* whose outputs they are */
    struct buffer indexed;      /* for a small join: fields of records, and then an empty one */
};

struct remote_executor {
    struct executor base;
    struct cluster *cluster;
    const struct plan *plan;
    struct text serialized_plan;
    enum yield yield;
    struct node_records *nodes;
    struct buffer *result;
};

/* Puts a task for each range of keys in place of those whose records they are. */
static int shuffle(struct cluster *cluster, struct buffer *remote_tasks, struct error *err)
{
    SCOPED_BUFFER list = {0};
    SCOPED_BUFFER bounds = {0};
    for (uint32_t i = 0; i < remote_task_count(remote_tasks); i++)
        buffer_append(&list, REMOTE_TASKS(remote_tasks)[i].index,
                      REMOTE_TASKS(remote_tasks)[i].index_bytes);
    uint64_t target = cluster_task_bytes(cluster, remote_tasks_output_bytes(remote_tasks),
                                         MOST_REDUCED * cluster->work->engine->task_bytes);
    if (samples_cut(&list, target, &bounds, err) < 0 ||
        cluster_shuffle_records(cluster, remote_tasks, buffer_text(&bounds), err) < 0)
        return error_status(err);
    remote_tasks->size = 0;
    return remote_tasks_add(remote_tasks, (uint32_t)BUFFER_COUNT(&bounds, struct boundary_key) + 1,
                            err);
}

static void begin_spec(const struct cluster *cluster, struct remote_route route,
                       struct text serialized_plan, struct buffer *spec)
{
    cluster_begin_spec(cluster, TASK_QUERY, spec);
    buffer_append(spec, &route, sizeof route);
    field_put(spec, serialized_plan);
}

static void append_indexed(const struct remote_executor *self, struct route route,
                           struct buffer *spec)
{
    SCOPED_BUFFER nodes = {0};
    route_list_nodes(self->plan, route, &nodes);
    for (size_t i = 0; i < BUFFER_COUNT(&nodes, struct plan_node *); i++) {
        struct buffer *indexed =
            &self->nodes[BUFFER_ITEMS(&nodes, struct plan_node *)[i]->number].indexed;
        buffer_append_text(spec, buffer_text(indexed));
        buffer_free(indexed);
    }
    spec->failed |= nodes.failed;
}

static int run(struct executor *executor, struct route route, struct error *err)
{
    struct remote_executor *self = (struct remote_executor *)executor;
    const struct plan_node *source = plan_node(self->plan, route.source);
    bool is_scan = source->kind == PLAN_SCAN;
    /* After its round, any but a grouping only puts its rows back in order. */
    bool only_sorts = route.end != TO_ROUND && node_has_round(source) && source->kind != PLAN_GROUP;
    struct assignment assignment = {
        .doing = NODE_TRAITS[only_sorts ? PLAN_SORT : source->kind].doing,
        .reads_files = is_scan,
        .is_fetched = route.end == TO_RESULT && self->yield == YIELDS_ROWS};
    SCOPED_BUFFER tasks = self->nodes[route.source].remote_tasks;
    self->nodes[route.source].remote_tasks = (struct buffer){0};
    begin_spec(self->cluster, (struct remote_route){.route = route, .yield = self->yield},
               self->serialized_plan, &assignment.spec);
    append_indexed(self, route, &assignment.spec);
    int status = is_scan ? 0 : shuffle(self->cluster, &tasks, err);
    if (status == 0)
        status =
            cluster_step(self->cluster, &assignment, is_scan ? &relation_of(source)->table : NULL,
                         self->plan, route, &tasks, err);
    buffer_free(&assignment.spec);
    struct buffer *outputs =
        route.end == TO_RESULT ? self->result : &self->nodes[route.target].remote_tasks;
    buffer_append_text(outputs, buffer_text(&tasks));
    return status < 0 ? status : buffer_check(outputs, err);
}

static int keep_records(void *owner, struct text records, struct error *err)
{
    field_put(owner, records);
    return buffer_check(owner, err);
}

/* A small build side goes to every task of the step that probes it. */
static int index_join(struct executor *executor, const struct plan_node *join, struct error *err)
{
    struct remote_executor *self = (struct remote_executor *)executor;
    struct node_records *node = &self->nodes[join->number];
    if (join->keeps_unmatched_side ||
        remote_tasks_output_bytes(&node->remote_tasks) > cluster_small_bytes(self->cluster))
        return 0;
    if (cluster_fetch(self->cluster, &node->remote_tasks, keep_records, &node->indexed, err) < 0 ||
        keep_records(&node->indexed, (struct text){0}, err) < 0)
        return error_status(err);
    return 1;
}

int cluster_query(struct cluster *cluster, const struct plan *plan, struct text serialized_plan,
                  enum yield yield, struct buffer *remote_tasks, struct error *err)
{
    struct node_records *nodes = calloc(plan_node_count(plan), sizeof *nodes);
    if (!nodes)
        return error_no_memory(err);
    struct remote_executor self = {{run, index_join}, cluster, plan, serialized_plan, yield, nodes,
                                   remote_tasks};
    int status = pipelines_run(plan, &self.base, err);
    for (uint32_t number = 0; number < plan_node_count(plan); number++) {
        buffer_free(&nodes[number].remote_tasks);
        buffer_free(&nodes[number].indexed);
    }
    free(nodes);
    return status;
}

int cluster_survey(struct cluster *cluster, struct relation *root, const struct table *table,
                   struct text serialized_plan, bool skips_bad, struct buffer *remote_tasks,
                   struct error *err)
{
    struct remote_route route = {.yield = YIELDS_FINDINGS, .skips_bad = skips_bad};
    SCOPED_BUFFER relations = {0};
    relations_list(root, &relations);
    if (buffer_check(&relations, err) < 0)
        return error_status(err);
    while (&BUFFER_ITEMS(&relations, struct relation *)[route.relation]->table != table)
        route.relation++;
    struct assignment assignment = {.doing = "finding columns", .reads_files = true};
    begin_spec(cluster, route, serialized_plan, &assignment.spec);
    int status = cluster_step(cluster, &assignment, table, NULL, route.route, remote_tasks, err);
    buffer_free(&assignment.spec);
    return status;
}
