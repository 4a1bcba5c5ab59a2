#include "formats/registry.h"

#include "formats/codecs/compress.h"
#include "formats/codecs/transcode.h"
#include "formats/databases/hbase/hbase.h"
#include "formats/databases/mysql/mysql.h"
#include "formats/databases/postgres/postgres.h"
#include "formats/databases/sqlite/scheme.h"
#include "formats/databases/sqlite/sqlite.h"
#include "formats/files/avro/avro.h"
#include "formats/files/csv/csv.h"
#include "formats/files/json/json.h"
#include "formats/files/parquet/parquet.h"
#include "formats/files/svg/svg.h"
#include "formats/files/table/table.h"
#include "formats/files/text/text.h"
#include "formats/files/xlsx/xlsx.h"
#include "formats/files/xml/xml.h"
#include "formats/sources/folder.h"
#include "formats/stores/archive/archive.h"
#include "formats/stores/hdfs/hdfs.h"
#include "formats/stores/s3/s3.h"

const struct container *const REGISTRY_CONTAINERS[] = {
    &archive_container,
    &sqlite_container,
    &workbook_container,
    NULL,
};

const struct scheme *const REGISTRY_SCHEMES[] = {
    &folder_scheme, &sqlite_scheme, &postgres_scheme, &mysql_scheme,
    &hdfs_scheme,   &hbase_scheme,  &s3_scheme,       NULL,
};

struct catalog registry_catalog(struct store *store)
{
    static const struct format *const formats[] = {
        &csv_format,  &tsv_format,     &json_format, &jsonl_format,  &xml_format,
        &avro_format, &text_format,    &clf_format,  &syslog_format, &logfmt_format,
        &xlsx_format, &parquet_format, NULL,
    };
    static const struct sink_type *const sinks[] = {
        &csv_sink, &tsv_sink,  &table_sink,  &svg_sink,  &json_sink,    &jsonl_sink,
        &xml_sink, &avro_sink, &sqlite_sink, &xlsx_sink, &parquet_sink, NULL,
    };
    static const struct codec *const compressions[] = {
        &gzip_codec,    &zstd_codec,   &bzip2_codec, &xz_codec,
        &deflate_codec, &snappy_codec, &lz4_codec,   NULL,
    };
    return (struct catalog){store, formats, sinks, compressions, &transcoder, NULL};
}
