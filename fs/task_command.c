#include "fs/task_command.h"

#include "engine/jobs/spark/task.h"
#include "formats/registry.h"
#include "fs/site.h"

#include <malloc.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>

void task_main(int argc, char **argv)
{
    if (argc != 4 || strcmp(argv[1], "task") != 0)
        return;
    /* Spark cancels a task by killing the process that started this one. */
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    mallopt(M_ARENA_MAX, 1);
    mallopt(M_MMAP_THRESHOLD, (int)(16 * MIB));
    mallopt(M_TRIM_THRESHOLD, (int)(32 * MIB));
    struct site_store store;
    site_store_init(&store);
    struct catalog catalog = registry_catalog(&store.base);
    struct error err = {0};
    int status = spark_task_run(argv[2], argv[3], &catalog, &store.site, &err);
    site_store_free(&store);
    if (status < 0)
        fprintf(stderr, "siftfs: %s\n", err.message);
    exit(status < 0 ? EXIT_FAILURE : EXIT_SUCCESS);
}
