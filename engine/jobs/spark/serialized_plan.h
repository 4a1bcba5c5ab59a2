/*
 * All that planning a query has learnt from its inputs. From that a task on another machine makes
 * the same plan, with no listing and no probing, and then opens only the files that it reads.
 */
#pragma once

#include "engine/jobs/runner/runner.h"

/* Appends a struct relation * for each: the sides first, which is how their files are numbered. */
void relations_list(struct relation *root, struct buffer *out);

/* Fails for an input that no worker could read. */
int serialized_plan_write(const struct work *work, const struct request *request,
                          struct buffer *out, struct error *err);

/* Starts zeroed. */
struct restored_plan {
    struct context context;
    struct query_tree tree;
    struct relation root;
    struct buffer relations; /* as listed */
    struct buffer heads;     /* struct file_head, by the files' numbers */
    struct arena arena;
};

/* The serialized plan must outlast the restored one. Then comes one of the next two. */
int restored_plan_open(struct restored_plan *restored_plan, struct engine *engine,
                       struct progress *progress, const char *serialized_plan, struct error *err);
/* Takes over the engine's probe hook. */
int restored_plan_bind(struct restored_plan *restored_plan, struct error *err);
/* For a serialized plan written while files were being surveyed: makes the tables as they then
 * were. */
int restored_plan_open_tables(struct restored_plan *restored_plan, struct error *err);
void restored_plan_free(struct restored_plan *restored_plan);
/* Checks that this machine has the file as listed, and gives it the identity that it has here. */
int file_reach(struct input_file *file, struct error *err);
