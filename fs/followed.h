/* The requests for follow.csv and follow.jsonl, whose handle is a follower. */
#pragma once

#include "fs/parked.h"

/* These fit struct parked. */
bool followed_answer_open(struct parked *parked);
bool followed_answer_read(struct parked *parked);

void followed_release(const struct fuse_file_info *file);
