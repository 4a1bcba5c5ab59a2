#include "fs/host.h"

#include "engine/base/bytes.h"

#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/statvfs.h>
#include <unistd.h>

/* A file that holds "N" or "N PER". Returns N / PER rounded up, or UINT64_MAX for no limit. */
static uint64_t read_limit(const char *path)
{
    char line[64], *end;
    FILE *file = fopen(path, "re");
    bool is_number = file && fgets(line, sizeof line, file) && is_digit(*line);
    if (file)
        fclose(file);
    if (!is_number)
        return UINT64_MAX;
    uint64_t amount = strtoull(line, &end, 10), per = MAX(strtoull(end, NULL, 10), 1);
    return amount / per + (amount % per > 0);
}

/* The tightest limit on this process's group or any above it. `controller` is "" for cgroup v2. */
static uint64_t group_limit(const char *controller, const char *name)
{
    char line[PATH_MAX], tag[32], path[2 * PATH_MAX];
    uint64_t limit = UINT64_MAX;
    snprintf(tag, sizeof tag, ":%s:", controller);
    FILE *groups = fopen("/proc/self/cgroup", "re");
    while (groups && fgets(line, sizeof line, groups)) {
        char *group = strstr(line, tag);
        if (!group)
            continue;
        group += strlen(tag);
        for (char *cut = strchrnul(group, '\n'); cut; cut = strrchr(group, '/')) {
            *cut = '\0';
            snprintf(path, sizeof path, "/sys/fs/cgroup/%s%s/%s", controller, group, name);
            uint64_t own = read_limit(path);
            limit = MIN(limit, own);
        }
    }
    if (groups)
        fclose(groups);
    return limit;
}

unsigned host_cpus(void)
{
    cpu_set_t allowed;
    uint64_t cpus = sched_getaffinity(0, sizeof allowed, &allowed) == 0
                        ? (uint64_t)CPU_COUNT(&allowed)
                        : (uint64_t)sysconf(_SC_NPROCESSORS_ONLN);
    uint64_t quota = group_limit("", "cpu.max");
    return (unsigned)MAX(MIN(cpus, quota), 1);
}

uint64_t host_memory(void)
{
    uint64_t ram = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
    uint64_t unified = group_limit("", "memory.max"),
             older = group_limit("memory", "memory.limit_in_bytes");
    return MIN(ram, MIN(unified, older));
}

uint64_t host_free_disk(const char *folder)
{
    struct statvfs disk;
    return statvfs(folder, &disk) == 0 ? (uint64_t)disk.f_bavail * disk.f_frsize : 0;
}
