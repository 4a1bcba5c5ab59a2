#include "engine/base/path.h"

#include <stdarg.h>
#include <stdio.h>

struct path path_of(const char *format, ...)
{
    struct path path;
    va_list args;
    va_start(args, format);
    if ((size_t)vsnprintf(path.text, sizeof path.text, format, args) >= sizeof path.text)
        memset(path.text, '.', sizeof path.text - 1);
    va_end(args);
    return path;
}

struct path path_join(const char *folder, const char *name)
{
    return path_of("%s%s%s", folder, *folder ? "/" : "", name);
}

struct path path_parent(const char *path)
{
    const char *slash = strrchr(path, '/');
    return path_of("%.*s", slash ? (int)(slash - path) : 0, path);
}

int path_compare(const char *x, const char *y)
{
    /* In a deep tree most of two paths is the same. */
    for (; !strncmp(x, y, 64) && strnlen(x, 64) == 64; x += 64)
        y += 64;
    for (; *x && *x == *y; x++)
        y++;
    return COMPARE(*x == '/' ? 1 : (uint8_t)*x * 2, *y == '/' ? 1 : (uint8_t)*y * 2);
}
