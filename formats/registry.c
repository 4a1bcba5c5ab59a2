#include "formats/registry.h"

#include "formats/csv/csv.h"
#include "formats/hbase/hbase.h"
#include "formats/hdfs/hdfs.h"
#include "formats/io/transcode.h"
#include "formats/mysql/mysql.h"
#include "formats/postgres/postgres.h"
#include "formats/sources/folder.h"
#include "formats/sqlite/scheme.h"
#include "formats/svg/svg.h"
#include "formats/table/table.h"
#if __has_include("formats/archive/archive.h")
#include "formats/archive/archive.h"
#endif
#if __has_include("formats/avro/avro.h")
#include "formats/avro/avro.h"
#endif
#include "formats/compress/compress.h"
#if __has_include("formats/json/json.h")
#include "formats/json/json.h"
#endif
#if __has_include("formats/sqlite/sqlite.h")
#include "formats/sqlite/sqlite.h"
#endif
#if __has_include("formats/text/text.h")
#include "formats/text/text.h"
#endif
#if __has_include("formats/xml/xml.h")
#include "formats/xml/xml.h"
#endif

const struct container *const REGISTRY_CONTAINERS[] = {
#if __has_include("formats/archive/archive.h")
    &archive_container,
#endif
#if __has_include("formats/sqlite/sqlite.h")
    &sqlite_container,
#endif
    NULL};

const struct scheme *const REGISTRY_SCHEMES[] = {
    &folder_scheme,
    &sqlite_scheme,
    &postgres_scheme,
    &mysql_scheme,
    &hdfs_scheme,
    &hbase_scheme,
    NULL,
};

struct catalog registry_catalog(struct store *store)
{
    static const struct format *const formats[] = {
        &csv_format,
        &tsv_format,
#if __has_include("formats/json/json.h")
        &json_format,
        &jsonl_format,
#endif
#if __has_include("formats/xml/xml.h")
        &xml_format,
#endif
#if __has_include("formats/avro/avro.h")
        &avro_format,
#endif
#if __has_include("formats/text/text.h")
        &text_format,
#endif
        NULL
    };
    static const struct sink_type *const sinks[] = {
        &csv_sink,
        &tsv_sink,
        &table_sink,
        &svg_sink,
#if __has_include("formats/json/json.h")
        &json_sink,
        &jsonl_sink,
#endif
#if __has_include("formats/xml/xml.h")
        &xml_sink,
#endif
#if __has_include("formats/avro/avro.h")
        &avro_sink,
#endif
#if __has_include("formats/sqlite/sqlite.h")
        &sqlite_sink,
#endif
        NULL
    };
    static const struct codec *const compressions[] = {
        &gzip_codec,
        &zstd_codec,
        &bzip2_codec,
        &xz_codec,
        NULL
    };
    return (struct catalog){store, formats, sinks, compressions, &transcoder, NULL};
}
