#include "engine/rows/catalog.h"

#include <strings.h>

const struct format *catalog_format(const struct catalog *catalog, struct text name)
{
    for (const struct format *const *format = catalog->formats; *format; format++)
        if (text_is(name, (*format)->name))
            return *format;
    return NULL;
}

const struct sink_type *catalog_sink(const struct catalog *catalog, struct text extension)
{
    for (const struct sink_type *const *sink = catalog->sinks; *sink; sink++)
        if (text_is(extension, (*sink)->extension))
            return *sink;
    return NULL;
}

static bool has_extension(struct text name, const char *extension)
{
    size_t size = strlen(extension);
    return name.size > size && name.data[name.size - size - 1] == '.' &&
           !strncasecmp(name.data + name.size - size, extension, size);
}

const struct codec *catalog_strip_compression(const struct catalog *catalog, struct text *name)
{
    for (const struct codec *const *codec = catalog->compressions; *codec; codec++) {
        if (has_extension(*name, (*codec)->extension)) {
            name->size -= strlen((*codec)->extension) + 1;
            return *codec;
        }
    }
    return NULL;
}

const struct format *catalog_format_of_file(const struct catalog *catalog, struct text name)
{
    for (const struct format *const *format = catalog->formats; *format; format++)
        for (size_t i = 0; i < COUNT_OF((*format)->extensions); i++)
            if ((*format)->extensions[i] && has_extension(name, (*format)->extensions[i]))
                return *format;
    return NULL;
}
