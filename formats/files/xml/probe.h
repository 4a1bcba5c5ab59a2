#pragma once

#include "engine/io/format.h"

int xml_probe(struct input *input, const struct read_options *options, struct shape *shape,
              uint64_t *offset, struct error *err);
