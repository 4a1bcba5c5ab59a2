/* Hadoop's blocks, each read as a member. These functions fit struct member_ops. */
#pragma once

#include "engine/base/buffer.h"
#include "formats/codecs/members.h"

struct hadoop_reader {
    struct members base;
    bool is_lz4;       /* or else snappy */
    size_t block_left; /* the plain bytes of the chunks still to come */
    struct buffer packed, plain;
    size_t plain_taken;
};

bool hadoop_has_magic(struct text start);
bool hadoop_advance(struct members *members, struct member_step *step);
void hadoop_release(struct decoder *decoder);
