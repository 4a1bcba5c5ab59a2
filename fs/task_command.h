/* siftfs task BUILD SCRATCH: one task of a stage, which Spark runs on a worker. It needs no FUSE.
 */
#pragma once

/* For main() to call. It returns only if the arguments are not those. */
void task_main(int argc, char **argv);
