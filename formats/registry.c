#include "formats/registry.h"

#include "formats/csv/csv.h"
#include "formats/io/transcode.h"
#include "formats/table/table.h"

struct catalog registry_catalog(struct store *store)
{
    static const struct format *const formats[] = {&csv_format, &tsv_format, NULL};
    static const struct sink_type *const sinks[] = {&csv_sink, &tsv_sink, &table_sink, NULL};
    static const struct codec *const compressions[] = {NULL};
    return (struct catalog){store, formats, sinks, compressions, &transcoder};
}
