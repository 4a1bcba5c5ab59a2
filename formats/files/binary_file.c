#include "formats/files/binary_file.h"

#include "engine/base/utf8.h"

#define MAGIC(bytes)                                                                               \
    {                                                                                              \
        bytes, sizeof(bytes) - 1                                                                   \
    }
#define RENAME(extension) "; end its name in " extension

static const struct {
    struct text magic;
    const char *kind, *advice;
    size_t offset;
} KINDS[] = {
    {MAGIC("\xd0\xcf\x11\xe0"),
     "an Excel 97 workbook, another old Office file, or one with a password",
     "; save it as .xlsx or .csv, with no password", 0},
    {MAGIC("PK\3\4"), "a zip archive or a document made of one",
     "; only a file that is named .zip or .xlsx, and lies in no archive, opens", 0},
    {MAGIC("7z\xbc\xaf"), "a 7z archive", RENAME(".7z"), 0},
    {MAGIC("ustar"), "a tar archive", RENAME(".tar, before any compression's extension"), 257},
    {MAGIC("Rar!\x1a"), "a RAR archive", "; unpack it first", 0},
    {MAGIC("\x1f\x8b"), "gzip data", RENAME(".gz"), 0},
    {MAGIC("\x28\xb5\x2f\xfd"), "zstd data", RENAME(".zst"), 0},
    {MAGIC("\3757zXZ"), "xz data", RENAME(".xz"), 0},
    {MAGIC("BZh"), "bzip2 data", RENAME(".bz2"), 0},
    {MAGIC("\x04\x22\x4d\x18"), "lz4 data", RENAME(".lz4"), 0},
    {MAGIC("Obj\1"), "an Avro file", "; read:format=avro reads it", 0},
    {MAGIC("SQLite format 3"), "an SQLite database", RENAME(".sqlite"), 0},
    {MAGIC("PAR1"), "a Parquet file", "; read:format=parquet reads it", 0},
    {MAGIC("ORC"), "an ORC file", "", 0},
    {MAGIC("ARROW1"), "an Arrow file", "", 0},
    {MAGIC("SEQ\6"), "a Hadoop sequence file", "; hadoop fs -text makes text of it", 0},
    {MAGIC("\x89HDF"), "an HDF5 file", "", 0},
    {MAGIC("\x89PNG"), "a PNG image", "", 0},
    {MAGIC("\xff\xd8\xff"), "a JPEG image", "", 0},
    {MAGIC("GIF8"), "a GIF image", "", 0},
    {MAGIC("II*\0"), "a TIFF image", "", 0},
    {MAGIC("MM\0*"), "a TIFF image", "", 0},
    {MAGIC("RIFF"), "an image, a sound or a film", "", 0},
    {MAGIC("%PDF-"), "a PDF document", "", 0},
    {MAGIC("\177ELF"), "a program", "", 0},
};

/* Some kinds start with letters, as a header may. */
static bool may_be_text(struct text start)
{
    for (size_t at = 0; at < start.size; at++)
        if ((uint8_t)start.data[at] < '\t')
            return false;
    size_t cut_character = start.size < 4 * KIB ? 0 : 3;
    return utf8_valid_prefix(start) + cut_character >= start.size && *start.data != '%';
}

int binary_file_refuse(struct text start, struct error *err)
{
    for (size_t i = 0; i < COUNT_OF(KINDS); i++) {
        struct text magic = KINDS[i].magic;
        if (start.size >= KINDS[i].offset + magic.size &&
            !memcmp(start.data + KINDS[i].offset, magic.data, magic.size) && !may_be_text(start))
            return error_set(err, EINVAL, "this is not text but %s%s", KINDS[i].kind,
                             KINDS[i].advice);
    }
    return 0;
}
