#include "formats/databases/hbase/senders.h"

/* A region server warns of a batch of more than 5,000 rows, and may be set to refuse it. */
enum { BATCH_BYTES = 1 << 20, BATCH_ROWS_PUT = 4000 };

static int await_reply(struct senders *self, struct sender *sender, struct error *err)
{
    if (!sender->exchange.pending || hbase_exchange_end(self->hbase, &sender->exchange, err) == 0)
        return 0;
    /* An older gateway takes the base64 for the name of a family. */
    if (sender->exchange.call.is_base64 && err->code == ENOENT)
        error_prefix(err, "deleting cells needs a gateway of 2.6 or later: ");
    return error_status(err);
}

/* NULL on failure. */
static struct sender *take_sender(struct senders *self, struct error *err)
{
    struct sender *sender = &self->each[self->next];
    self->next = (self->next + 1) % SENDER_COUNT;
    return await_reply(self, sender, err) < 0 ? NULL : sender;
}

/* Puts and deletions are safe to repeat. The row in a put's address is not used. */
static int put_batch(struct senders *self, struct error *err)
{
    struct sender *sender = take_sender(self, err);
    if (!sender || buffer_check(&self->batch, err) < 0)
        return error_status(err);
    SWAP(sender->body, self->batch);
    self->batch.size = self->batch_rows = 0;
    struct hbase_call put = {"PUT", self->table, "rows", .body = buffer_text(&sender->body)};
    return hbase_exchange_begin(self->hbase, put, &sender->exchange, err);
}

static int put_row(struct senders *self, struct text row, struct error *err)
{
    protobuf_append(&self->batch, SET_ROW, row);
    bool is_full = ++self->batch_rows == BATCH_ROWS_PUT || self->batch.size >= BATCH_BYTES;
    return is_full ? put_batch(self, err) : 0;
}

int senders_delete(struct senders *self, const char *resource, struct error *err)
{
    struct sender *sender = take_sender(self, err);
    struct hbase_call delete = {"DELETE", self->table, resource, .is_base64 = true};
    return sender ? hbase_exchange_begin(self->hbase, delete, &sender->exchange, err)
                  : error_status(err);
}

int senders_add(struct senders *self, struct text cell_set, struct error *err)
{
    for (struct protobuf reader = protobuf_of(cell_set); protobuf_next(&reader);)
        if ((reader.field == SET_ROW ? put_row(self, reader.bytes, err)
                                     : senders_delete(self, reader.bytes.data, err)) < 0)
            return error_status(err);
    return 0;
}

int senders_flush(struct senders *self, struct error *err)
{
    if (self->batch_rows && put_batch(self, err) < 0)
        return error_status(err);
    for (unsigned i = 0; i < SENDER_COUNT; i++)
        if (!take_sender(self, err))
            return error_status(err);
    return 0;
}

void senders_free(struct senders *self)
{
    for (unsigned i = 0; i < SENDER_COUNT; i++) {
        hbase_exchange_free(&self->each[i].exchange);
        buffer_free(&self->each[i].body);
    }
    buffer_free(&self->batch);
}
