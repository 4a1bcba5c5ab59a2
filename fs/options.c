#include "fs/options.h"

#include <stdlib.h>
#include <strings.h>

enum { MOST_THREADS = 1024 };

bool size_parse(const char *text, uint64_t *out)
{
    static const char units[] = "kmgt";
    char *end;
    double size = strtod(text, &end);
    const char *unit = *end ? strchr(units, *end | 0x20) : NULL;
    if (unit)
        size *= (double)((uint64_t)1 << (10 * (unit - units + 1)));
    end += unit != NULL;
    if (!is_digit(*text) || size > 0x1p62 ||
        (*end && strcasecmp(end, "b") != 0 && strcasecmp(end, "ib") != 0))
        return false;
    *out = (uint64_t)size;
    return true;
}

/* What mount(8) and fstab pass to every filesystem, and is without effect here. */
static bool is_mount_flag(const char *name)
{
    /* Each also with "no" before it. */
    static const char *const flags[] = {
        "defaults", "dev",  "suid",    "auto",    "user",     "users",       "owner",
        "group",    "fail", "_netdev", "atime",   "diratime", "relatime",    "strictatime",
        "lazytime", "sync", "async",   "dirsync", "comment",  "auto_unmount"};
    for (size_t i = 0; i < COUNT_OF(flags); i++)
        if (!strcmp(name + (strncmp(name, "no", 2) ? 0 : 2), flags[i]))
            return true;
    return !strncasecmp(name, "x-", 2);
}

/* False if there is no such switch. */
static bool set_switch(struct options *options, const char *name)
{
    const struct {
        const char *name;
        bool *field, value;
    } switches[] = {{"append_only", &options->append_only, true},
                    {"allow_other", &options->allow_other, true},
                    {"ro", &options->read_only, true},
                    {"rw", &options->read_only, false},
                    {"noexec", &options->no_exec, true},
                    {"exec", &options->no_exec, false}};
    for (size_t i = 0; i < COUNT_OF(switches); i++) {
        if (!strcmp(name, switches[i].name)) {
            *switches[i].field = switches[i].value;
            return true;
        }
    }
    return false;
}

/* Returns what the option takes if `value` is not that, "" for an unknown option, or else NULL. */
static const char *apply(struct options *options, const char *name, const char *value)
{
    uint64_t number = 0;
    bool is_size = size_parse(value, &number);
    if (!strcmp(name, "state") || !strcmp(name, "cache")) {
        *(*name == 's' ? &options->state : &options->cache) = value;
        return *value ? NULL : "a folder";
    }
    if (!strcmp(name, "sources")) {
        options->sources = value;
        return *value ? NULL : "a file";
    }
    if (!strcmp(name, "cache_size")) {
        options->cache_size = number;
        return is_size ? NULL : "a size such as 10G";
    }
    if (!strcmp(name, "memory")) {
        options->memory = number;
        return number >= MIB ? NULL : "a size of 1M or more";
    }
    if (!strcmp(name, "threads")) {
        options->threads = (unsigned)number;
        return number >= 1 && number <= MOST_THREADS && !value[strspn(value, "0123456789")]
                   ? NULL
                   : "a number from 1 to 1024";
    }
    if (set_switch(options, name))
        return *value ? "no value" : NULL;
    return is_mount_flag(name) ? NULL : "";
}

int options_parse(struct options *options, char *list, struct error *err)
{
    for (char *value; (value = strsep(&list, ","));) {
        const char *name = strsep(&value, "=");
        const char *takes = *name ? apply(options, name, value ? value : "") : NULL;
        if (takes && *takes)
            return error_set(err, EINVAL, "%s= takes %s, not \"%s\"", name, takes,
                             value ? value : "");
        if (takes)
            return error_set(err, EINVAL, "no option \"%s\"", name);
    }
    return 0;
}
