/*
 * Each command runs under a supervisor: this program started again, which outlives the command and
 * all that it spawns. It ends them once its lifeline closes, as that does when the daemon dies.
 *
 * The supervisor's arguments are SUPERVISOR_NAME, the job and the command, and the lifeline is a
 * socket at SUPERVISOR_LIFELINE. When the command has ended, the supervisor sends its wait status
 * there, as an int.
 */
#pragma once

#include "engine/jobs/storage/disk.h"

/* Not "siftfs", so that killing that by name leaves the supervisors to clean up. */
#define SUPERVISOR_NAME "sift-guard"
enum { SUPERVISOR_LIFELINE = 3 };

struct supervised_command {
    const char *job, *line, *folder;
    char *const *variables; /* NAME=value, ending with NULL; added to the environment */
    const int *ends;        /* the supervisor's descriptors 0 to 3, all numbered above those */
};

/* Returns an errno. */
int supervisor_spawn(const struct supervised_command *command, pid_t *supervisor);
/* For main() to call first. It returns only if this process is no supervisor. */
void supervisor_main(int argc, char **argv);
/* The job whose command this thread belongs to, or "" if it is none of ours. */
struct path supervisor_job_of(pid_t thread);
