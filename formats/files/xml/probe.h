#pragma once

#include "engine/io/format.h"

int xml_probe(struct input *input, const struct read_options *options,
              struct file_schema *file_schema, uint64_t *offset, struct error *err);
