/* The mount's README: one screen of help, with examples over one of its own files. */
#include "fs/mount.h"

enum { MOST_FILES_TRIED = 20 };

static const char HELP[] =
    "siftfs: query files with ls and cat.\n"
    "\n"
    "  data/   the inputs as they are       error   why your last read failed\n"
    "  q/      queries                      stats   counters\n"
    "  jobs/   mkdir NAME, save NAME/job, echo start > NAME/ctl, cat NAME/wait\n"
    "\n"
    "A query is q/SOURCE.../STEP.../LEAF. The source is a file, a folder or a table.\n"
    "\n"
    "  steps   cpu>50 && host=web-3    cols:a,b    set:gb=mem div 1024    drop:a\n"
    "          by:host/agg:count(),avg(cpu)    sort:-cpu    head:10    distinct:a\n"
    "          join:hosts.csv,host    explode:a    files:*.csv    read:sep=tab\n"
    "          over:host/set:rise=cpu-prev(cpu)    pivot:day,cpu    zone:Asia.Tokyo\n"
    "  values  ts=2026-01    ts>now()-2h    trunc(ts,5m)    num(a)    text(a)\n"
    "  leaves  out.csv  out.txt  out.json  out.parquet  out.xlsx  out.svg  count\n"
    "          schema  plan  progress  rejects.csv  follow.csv\n"
    "\n"
    "If a read fails, the file `error` here or beside it says why.\n"
    "In a step, write / as %2F. `man siftfs` lists all steps and leaves.\n";

static void put_shell_text(struct buffer *out, const char *text)
{
    for (; *text; text++)
        buffer_append_text(out, *text == '\'' ? text_of("'\\''") : (struct text){text, 1});
}

static void put_column(struct buffer *out, const char *name)
{
    bool is_plain = is_letter(*name) && strcasecmp(name, "not") != 0;
    for (const char *at = name; *at; at++)
        is_plain &= is_letter(*at) || is_digit(*at) || *at == '_';
    buffer_printf(out, is_plain ? "" : "${");
    put_shell_text(out, name);
    buffer_printf(out, is_plain ? "" : "}");
}

/* `steps` has an @ where the column goes. */
static void put_example(const struct mount *mount, const char *file, const char *steps,
                        const char *column, struct buffer *out)
{
    buffer_printf(out, "  cat '");
    put_shell_text(out, mount->mount_point);
    buffer_printf(out, "/q/");
    put_shell_text(out, file);
    for (; *steps; steps++) {
        if (*steps == '@')
            put_column(out, column);
        else
            buffer_append_byte(out, *steps);
    }
    buffer_printf(out, "'\n");
}

/* A column of words if there is one, and a name that needs no escaping in a step. */
static const char *choose_column(const struct source_columns *columns)
{
    const char *chosen = NULL;
    for (uint32_t place = columns->shown; place-- > 0;) {
        const char *name = names_at(&columns->names, place);
        if (!strpbrk(name, "/%}\n") && strlen(name) < 100 &&
            (!chosen || columns->dialects.data[place] & DIALECT_WORDS))
            chosen = name;
    }
    return chosen;
}

static bool put_examples(struct mount *mount, const char *file, struct buffer *out)
{
    SCOPED_REQUEST request = {0};
    struct error err = {0};
    struct leaf leaf;
    leaf_find(&mount->setup->catalog, "error", &leaf);
    if (request_open(&request, mount->service.engine, file, leaf, NULL, &err) < 0 ||
        request_check(&request, &(struct progress){0}, &err) < 0)
        return false;
    const char *column = choose_column(&request.relation.table.columns);
    if (!column)
        return false;
    buffer_printf(out, "\nTry:\n\n");
    put_example(mount, file, "/head:5/out.txt", column, out);
    put_example(mount, file, "/schema", column, out);
    put_example(mount, file, "/!missing(@)/count", column, out);
    put_example(mount, file, "/by:@/agg:rows=count()/sort:-rows/head:10/out.csv", column, out);
    return true;
}

void readme_write(struct mount *mount, struct cancel_token *cancel_token, struct buffer *out)
{
    struct listing listing = {0};
    struct query everything = {.source = ""};
    buffer_printf(out, "%s", HELP);
    /* A folder that cannot be listed still leaves the files found before it. */
    listing_make(&mount->setup->catalog, &everything, cancel_token, &listing, &(struct error){0});
    for (uint32_t place = 0; place < MIN(listing_count(&listing), MOST_FILES_TRIED); place++)
        if (put_examples(mount, listing_file(&listing, place)->path, out))
            break;
    listing_free(&listing);
}
