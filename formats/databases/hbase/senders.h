/* Sends batches of rows over several connections. One thread adds, and waits while all are busy. */
#pragma once

#include "formats/databases/hbase/gateway.h"

/* Beside the rows of a cell set: a resource, with its NUL, whose cells are to be deleted. */
enum { SET_DELETION = 15 };

struct senders;

int senders_start(struct hbase *hbase, const char *table, struct senders **out, struct error *err);
int senders_add(struct senders *senders, struct text cell_set, struct error *err);
/* Returns once the server has taken everything. */
int senders_finish(struct senders *senders, struct error *err);
void senders_stop(struct senders *senders); /* accepts NULL; cuts off what is under way */
