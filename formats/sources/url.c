#include "formats/sources/url.h"

#include "engine/base/percent.h"

char *url_decode(struct text text, struct arena *arena)
{
    char *decoded = arena_copy(arena, text), *to = decoded;
    if (!decoded)
        return NULL;
    for (const char *at = decoded, *end = at + strlen(at); at < end;) {
        int byte = percent_decode_byte(text_between(at, end));
        *to++ = (char)(byte > 0 ? byte : *at);
        at += byte > 0 ? 3 : 1;
    }
    *to = '\0';
    return decoded;
}

int url_take_password(char *url, struct arena *arena, const char **password, struct error *err)
{
    const char *query = strchr(url, '?');
    if (query && !(query = url_decode(text_of(query), arena)))
        return error_no_memory(err);
    if (query && strcasestr(query, "password="))
        return error_set(err, EINVAL,
                         "the url has a password among its options; use password_file");
    char *authority = strchrnul(url, ':');
    if (strncmp(authority, "://", 3) != 0)
        return 0;
    authority += 3;
    char *end = authority + strcspn(authority, "/?#"), *sign = strrchr(authority, '@');
    if (!sign || end == authority)
        return 0;
    /* Otherwise a part of the password could pass for a host or a path, and show in a message. */
    if (sign > end)
        return error_set(err, EINVAL,
                         "the url has an @ after its host; write / ? # in a password as %%2F %%3F "
                         "%%23, and an @ elsewhere as %%40");
    char *colon = memchr(authority, ':', (size_t)(sign - authority));
    if (!colon)
        return 0;
    *password = url_decode(text_between(colon + 1, sign), arena);
    memmove(colon, sign, strlen(sign) + 1);
    return *password ? 0 : error_no_memory(err);
}

const char *url_local_path(const struct source_settings *settings, struct arena *arena,
                           struct error *err)
{
    const char *path = strchr(settings->url, ':') + 1;
    int scheme_size = (int)(path - settings->url);
    if (!*path || (!strncmp(path, "//", 2) && path[2] != '/')) {
        error_record(err, EINVAL, "write the url as %.*s///full/path or %.*srelative/path",
                     scheme_size, settings->url, scheme_size, settings->url);
        return NULL;
    }
    path = url_decode(text_of(strncmp(path, "//", 2) != 0 ? path : path + 2), arena);
    if (path && *path != '/')
        path = arena_printf(arena, "%s/%s", settings->folder, path);
    if (!path)
        error_no_memory(err);
    return path;
}
