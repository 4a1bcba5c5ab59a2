/* An input is a zip or tar archive, or a file in one of Hadoop's codecs. */
#include "tests/fuzz/fuzz.h"

#include <stdio.h>

enum { TAR_BLOCK_BYTES = 512, TAR_CHECKSUM_AT = 148, TAR_CHECKSUM_BYTES = 8, TAR_MAGIC_AT = 257 };

static const char *const STEPS[] = {"read:format=text,encoding=latin1/set:f=_file/out.csv",
                                    "read:bad=skip/count", "a.csv/out.csv"};

static void ask(const char *name, struct text bytes, const char *steps, enum way last)
{
    char path[256];
    snprintf(path, sizeof path, "%s/%s", name, steps);
    rig_add(name, bytes, NULL);
    struct answer answer = rig_ask_all(path, last);
    answer_free(&answer);
}

static void run_zip(struct text input, unsigned variant)
{
    ask("f.zip", input, STEPS[variant], WAY_TWIN);
}

/* Few changes to a header would get past its checksum. */
static void mend_checksum(char *header)
{
    unsigned sum = 0;
    memset(header + TAR_CHECKSUM_AT, ' ', TAR_CHECKSUM_BYTES);
    for (size_t at = 0; at < TAR_BLOCK_BYTES; at++)
        sum += (uint8_t)header[at];
    snprintf(header + TAR_CHECKSUM_AT, TAR_CHECKSUM_BYTES, "%06o", sum & 0777777);
}

static void run_tar(struct text input, unsigned variant)
{
    SCOPED_BUFFER tar = {0};
    buffer_append_text(&tar, input);
    for (size_t at = 0; at + TAR_BLOCK_BYTES <= tar.size; at += TAR_BLOCK_BYTES)
        if (tar.data[at + TAR_MAGIC_AT] == 'u')
            mend_checksum(tar.data + at);
    bool is_gzip = input.size && *input.data == '\x1f';
    /* A sparse member may have megabytes, which tasks of a few bytes would take minutes for. */
    ask(is_gzip ? "f.tgz" : "f.tar", buffer_text(&tar), STEPS[variant], WAY_USUAL);
}

static const char *const CODED_NAMES[] = {"f.txt.snappy", "f.txt.lz4", "f.txt.deflate"};

static void run_codec(struct text input, unsigned variant)
{
    ask(CODED_NAMES[variant], input, "read:encoding=latin1/out.csv", WAY_TWIN);
}

const struct target zip_target = {"zip", run_zip, COUNT_OF(STEPS)};
const struct target tar_target = {"tar", run_tar, COUNT_OF(STEPS)};
const struct target codec_target = {"codec", run_codec, COUNT_OF(CODED_NAMES)};
