/*
 * A stage runs on Spark as a chain of steps, each a pipeline of the local engine. A step's tasks
 * read files, or one partition of what earlier steps made, and Spark keeps their outputs. They
 * report to the coordinator, which confirms them in input order as pipeline_run() would, and
 * chooses the bounds of the next shuffle from their samples.
 *
 * A spec's body is a struct task_settings, the site, and then for
 *   TASK_QUERY        a struct remote_route, the serialized plan, and each indexed join's records
 *   TASK_MAP, _REDUCE the stage's commands and the job's files
 *   TASK_CUT_RECORDS  a struct boundary_key for each partition but the first
 *
 * A share's body is a struct share and a mapper's file name, or for TASK_CUT_LINES struct cuts.
 *
 * A report's is a struct report, the error's message, the fault's, the census, the index, the log
 * and the counters.
 */
#pragma once

#include "engine/exec/scan/relation.h"
#include "engine/exec/sort/records.h"
#include "engine/jobs/spark/message.h"

enum task_kind { TASK_QUERY, TASK_MAP, TASK_REDUCE, TASK_CUT_RECORDS, TASK_CUT_LINES };

struct task_settings {
    enum task_kind kind;
    uint64_t task_bytes, block_bytes, held_limit; /* as in struct engine */
    unsigned precautions;
};

enum yield {
    YIELDS_ROWS,
    YIELDS_LINES,
    YIELDS_FINDINGS, /* before there is a plan: of a survey of one relation's files */
};

/* The part of a query that one step does. */
struct remote_route {
    struct route route;
    enum yield yield;  /* if it ends the query */
    uint32_t relation; /* that is surveyed, numbered as relations_list() has them */
    bool skips_bad;    /* in a survey */
};

struct share {
    uint32_t number;
    uint32_t first_part, part_count; /* as in struct task */
    struct split split;
    uint64_t allowed[LIMIT_STEPS]; /* for each head: */
};

struct report {
    int error_code, fault_code;
    struct origin fault_origin;
    uint64_t started_at, stopped_at;
    uint64_t rows_read, output_bytes;
    uint64_t used[LIMIT_STEPS]; /* for each head: */
    bool provisional;
};

/* A task of a survey has no output, and its index holds its findings. */

/* That of an output of lines holds these: lines in a row that have one label. */
struct line_span {
    uint32_t label;
    uint64_t bytes, last_line_bytes;
};

/* The lines that start at or after this offset among one task's go to this map task. */
struct cut {
    uint64_t offset;
    uint32_t target;
};

enum log_kind { LOG_ROUTINE, LOG_STDERR, LOG_STATUS };
