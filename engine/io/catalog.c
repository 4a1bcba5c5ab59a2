#include "engine/io/catalog.h"

#include "engine/io/source.h"

struct source *catalog_source(const struct catalog *catalog, const char *path)
{
    struct text name = {path, strcspn(path, "/")};
    for (struct source *const *source = catalog->sources; source && *source; source++)
        if (text_is(name, (*source)->name))
            return *source;
    return NULL;
}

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

const struct codec *catalog_strip_compression(const struct catalog *catalog, struct text *name)
{
    for (const struct codec *const *codec = catalog->compressions; *codec; codec++) {
        if (name_has_extension(*name, (*codec)->extension)) {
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
            if ((*format)->extensions[i] && name_has_extension(name, (*format)->extensions[i]))
                return *format;
    return NULL;
}

const struct format *catalog_format_of_path(const struct catalog *catalog, const char *path)
{
    struct text stem = text_of(path);
    catalog_strip_compression(catalog, &stem);
    return catalog_format_of_file(catalog, stem);
}
