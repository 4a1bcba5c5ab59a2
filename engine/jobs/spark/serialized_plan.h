/*
 * All that planning a query has learnt from its inputs. From that a task on another machine makes
 * the same plan, with no listing and no probing, and then opens only the files that it reads.
 */
#pragma once

#include "engine/jobs/schedule/runner.h"

/* Appends a struct relation * for each: the sides first, which is how their files are numbered. */
void relations_list(struct relation *root, struct buffer *out);

/* Fails for an input that no worker could read. */
int brief_write(const struct work *work, struct relation *root, struct buffer *out,
                struct error *err);

/* Starts zeroed. */
struct briefing {
    struct context context;
    struct query_tree tree;
    struct relation root;
    struct buffer relations; /* as listed */
    struct buffer heads;     /* struct file_head, by the files' numbers */
    struct arena arena;
};

/* The brief must outlast the briefing. Then comes one of the next two. */
int briefing_open(struct briefing *briefing, struct engine *engine, struct progress *progress,
                  const char *brief, struct error *err);
/* Takes over the engine's probe hook. */
int briefing_plan(struct briefing *briefing, struct error *err);
/* For a brief written while files were being surveyed: makes the tables as they then were. */
int briefing_restore_tables(struct briefing *briefing, struct error *err);
void briefing_free(struct briefing *briefing);
/* Checks that this machine has the file as listed, and gives it the identity that it has here. */
int file_reach(struct input_file *file, struct error *err);
