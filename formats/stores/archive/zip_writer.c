#include "formats/stores/archive/zip_writer.h"

#include "formats/codecs/compress.h"
#include "formats/codecs/encoder.h"

enum {
    VERSION = 20,
    FLAG_SIZES_FOLLOW = 8,
    METHOD_DEFLATE = 8,
    FIRST_OF_1980 = 0x21,
    LOCAL_BYTES = 30
};

static int count_bytes(struct output *output, struct text bytes, struct error *err)
{
    struct zip_writer *zip = (struct zip_writer *)output;
    zip->offset += bytes.size;
    return zip->stored->write(zip->stored, bytes, err);
}

/* What a member's two headers share, up to its checksum. */
static char *put_method(char *to)
{
    to = store_u16(store_u16(store_u16(to, VERSION), FLAG_SIZES_FOLLOW), METHOD_DEFLATE);
    return store_u16(store_u16(to, 0), FIRST_OF_1980);
}

static int end_member(struct zip_writer *zip, struct error *err)
{
    if (!zip->encoder || zip->encoder->finish(zip->encoder, err) < 0)
        return zip->encoder ? error_status(err) : 0;
    const struct block_encoder *encoder = (struct block_encoder *)zip->encoder;
    size_t name_size = strlen(zip->name);
    char descriptor[16], record[46] = {0};
    char *facts = store_u32(mempcpy(descriptor, "PK\7\10", 4), encoder->checksum);
    facts =
        store_u32(facts, (uint32_t)(zip->offset - zip->header_offset - LOCAL_BYTES - name_size));
    store_u32(facts, (uint32_t)encoder->plain_bytes);
    char *to = put_method(store_u16(mempcpy(record, "PK\1\2", 4), VERSION));
    store_u16(mempcpy(to, descriptor + 4, 12), (uint16_t)name_size);
    store_u32(record + 42, (uint32_t)zip->header_offset);
    buffer_append(&zip->directory, record, sizeof record);
    buffer_append(&zip->directory, zip->name, name_size);
    zip->count++;
    zip->encoder->close(zip->encoder);
    zip->encoder = NULL;
    return count_bytes(&zip->counter, (struct text){descriptor, sizeof descriptor}, err);
}

int zip_writer_begin(struct zip_writer *zip, const char *name, struct error *err)
{
    char header[LOCAL_BYTES] = {0};
    if (end_member(zip, err) < 0)
        return error_status(err);
    zip->counter.write = count_bytes;
    zip->name = name;
    zip->header_offset = zip->offset;
    put_method(mempcpy(header, "PK\3\4", 4));
    store_u16(header + 26, (uint16_t)strlen(name));
    return count_bytes(&zip->counter, (struct text){header, sizeof header}, err) < 0 ||
                   count_bytes(&zip->counter, text_of(name), err) < 0
               ? error_status(err)
               : block_encoder_open(&deflate_encoder_ops, &zip->counter, zip->pool, &zip->encoder,
                                    err);
}

int zip_writer_write(struct zip_writer *zip, struct text bytes, struct error *err)
{
    return zip->encoder->output.write(&zip->encoder->output, bytes, err);
}

int zip_writer_finish(struct zip_writer *zip, struct error *err)
{
    char end[22] = {0};
    if (end_member(zip, err) < 0)
        return error_status(err);
    char *to =
        store_u16(store_u16(store_u32(mempcpy(end, "PK\5\6", 4), 0), zip->count), zip->count);
    store_u32(store_u32(to, (uint32_t)zip->directory.size), (uint32_t)zip->offset);
    buffer_append(&zip->directory, end, sizeof end);
    return output_write_buffer(zip->stored, &zip->directory, err);
}

void zip_writer_free(struct zip_writer *zip)
{
    if (zip->encoder)
        zip->encoder->close(zip->encoder);
    buffer_free(&zip->directory);
}
