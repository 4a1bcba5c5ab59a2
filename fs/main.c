#include "engine/base/version.h"
#include "engine/jobs/streaming/supervisor.h"
#include "fs/commands.h"
#include "fs/task_command.h"

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>

enum { EXIT_USAGE = 2 };

static const char USAGE[] =
    "usage: siftfs [-f] [-o OPT,...] DIR... MOUNTPOINT   mount; fusermount3 -u ends it\n"
    "       siftfs query [-o OPT,...] DIR PATH           print what q/PATH holds\n"
    "       siftfs run [-o OPT,...] DIR JOBFILE OUTDIR [NAME=VALUE...]\n"
    "                                                    run a job, or resume it\n"
    "\n"
    "  -f                  stay in the foreground\n"
    "  --rerun             with run: every stage, also those that have finished\n"
    "  -o state=DIR        where jobs and their outputs are kept\n"
    "  -o cache=DIR        where results and spill files are kept\n"
    "  -o cache_size=SIZE  how much of them (default: a quarter of the free disk)\n"
    "  -o memory=SIZE      budget of all running work (default: a quarter of the RAM)\n"
    "  -o threads=N        workers (default: the CPUs available)\n"
    "  -o sources=FILE     named databases and stores\n"
    "  -o append_only      trust that a file which grew kept its old bytes\n"
    "  -o allow_other      let other users see what they could read themselves (needs root)\n"
    "  -h, --help          this text; man siftfs has more\n"
    "  -V, --version       the version\n"
    "\n"
    "example: siftfs query ~/data 'cpu>50/by:host/agg:avg(cpu)/out.txt'\n";

static int bad_usage(const char *problem)
{
    if (problem)
        fprintf(stderr, "siftfs: %s\n", problem);
    fputs(USAGE, stderr);
    return EXIT_USAGE;
}

int main(int argc, char **argv)
{
    static const struct option long_options[] = {{"help", no_argument, NULL, 'h'},
                                                 {"version", no_argument, NULL, 'V'},
                                                 {"rerun", no_argument, NULL, 'R'},
                                                 {0}};
    supervisor_main(argc, argv);
    task_main(argc, argv);
    struct options options = DEFAULT_OPTIONS;
    struct error err = {0};
    bool is_query = argc > 1 && !strcmp(argv[1], "query");
    bool is_run = argc > 1 && !strcmp(argv[1], "run"), reruns = false;
    optind += is_query || is_run;
    for (int letter; (letter = getopt_long(argc, argv, "fo:hV", long_options, NULL)) != -1;) {
        if (letter == 'h' || letter == 'V')
            return fputs(letter == 'h' ? USAGE : "siftfs " SIFTFS_VERSION "\n", stdout) < 0;
        if (letter == 'f')
            options.foreground = true;
        else if (letter == 'R' && is_run)
            reruns = true;
        else if (letter != 'o' || options_parse(&options, optarg, &err) < 0)
            return bad_usage(err.code ? err.message : NULL);
    }
    char **operands = argv + optind;
    int count = argc - optind;
    if (is_query ? count != 2 : is_run ? count < 3 : count < 2)
        return bad_usage(NULL);
    int status = is_query ? command_query(&options, operands[0], operands[1], &err)
                 : is_run ? command_run_job(&options, operands, reruns, &err)
                          : command_mount(&options, operands, count - 1, operands[count - 1], &err);
    if (status < 0)
        fprintf(stderr, "siftfs: %s\n", err.message);
    return status < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
