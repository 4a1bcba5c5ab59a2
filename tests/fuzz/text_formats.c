/* An input is a CSV, JSON or XML file, or a log. Every way of reading it must agree. */
#include "tests/fuzz/fuzz.h"

#include <stdio.h>

/* Whatever a sink writes, its format must read, and find as many rows. */
static void check_written(const char *path, const struct answer *written)
{
    const char *leaf = path_base(path);
    if (written->err.code || strncmp(leaf, "out.", 4) != 0 || !strcmp(leaf, "out.csv") ||
        !strcmp(leaf, "out.txt") || !strcmp(leaf, "out.svg"))
        return;
    char as_lines[256];
    snprintf(as_lines, sizeof as_lines, "%.*sout.jsonl", (int)(leaf - path), path);
    SCOPED_ANSWER lines = rig_ask((struct question){.path = as_lines});
    /* XML can hold an infinity. */
    if (lines.err.code && strstr(lines.err.message, "infinity"))
        return;
    size_t count = 0;
    for (size_t at = 0; at < lines.bytes.size; at++)
        count += lines.bytes.data[at] == '\n';
    SCOPED_ANSWER expected = {.err = lines.err};
    buffer_printf(&expected.bytes, "%zu\n", count);
    rig_clear();
    rig_add("written", buffer_text(&written->bytes),
            catalog_format_of_file(rig_catalog(), text_of(leaf)));
    SCOPED_ANSWER got = rig_ask((struct question){.path = "written/count"});
    answers_check_same(path, &expected, &got);
}

static void run_file(const char *name, struct text input, const char *steps)
{
    char path[256];
    snprintf(path, sizeof path, "%s/%s", name, steps);
    rig_add(name, input, NULL);
    SCOPED_ANSWER answer = rig_ask_all(path, WAY_LIBRARY);
    check_written(path, &answer);
}

static const char *const CSV_STEPS[] = {
    "out.csv",
    "count",
    "read:bad=skip/out.jsonl",
    "read:bad=skip/rejects.csv",
    "read:bad=skip,short=pad/schema",
    "read:bad=skip,header=no,sep=comma/out.csv",
    "read:bad=skip,footer=1/out.xml",
    "read:bad=skip,encoding=latin1/out.txt",
    "read:bad=skip/a>1/agg:sum(a),avg(a),min(a),count()/out.csv",
    "read:bad=skip/cols:t=time(a),n=num(a)/out.csv",
    "read:bad=skip/by:a/out.svg",
    "fixed:a=1-3,b=5-9/out.csv",
};

static void run_csv(struct text input, unsigned variant)
{
    run_file("f.csv", input, CSV_STEPS[variant]);
}

static const char *const LAYOUT_STEPS[] = {
    "out.csv",
    "read:bad=skip,totals=skip/out.csv",
    "read:bad=skip,totals=keep,table=all,units=0/out.csv",
    "read:bad=skip,table=2/out.csv",
    "read:bad=skip,units=1,totals=skip/count",
    "read:bad=skip,comment=%25,null=none/out.jsonl",
    "read:bad=skip,comment=none,blank=keep/out.csv",
    "read:bad=skip,escape=backslash/out.csv",
    "read:bad=skip,escape=backslash,sep=tab,quote=none/rejects.csv",
    "read:bad=skip,quote=none/out.csv",
    "read:bad=skip,quote=double/out.csv",
    "read:bad=skip,sep=spaces/out.csv",
};

static void run_layout(struct text input, unsigned variant)
{
    run_file("f.csv", input, LAYOUT_STEPS[variant]);
}

static const char *const LOG_STEPS[] = {
    "read:format=clf/count",
    "read:format=clf,bad=skip/out.jsonl",
    "read:format=clf,bad=skip/rejects.csv",
    "read:format=syslog,bad=skip,year=2026/set:ts=time(ts)/out.csv",
    "read:format=syslog,bad=skip,multiline=yes/out.jsonl",
    "read:format=logfmt,bad=skip/out.jsonl",
    "read:format=logfmt,bad=skip,multiline=yes/out.csv",
    "read:multiline=yes,bad=skip/match:(?<n>[0-9]+) (?<rest>.*)/out.csv",
};

static void run_log(struct text input, unsigned variant)
{
    run_file("f.log", input, LOG_STEPS[variant]);
}

static const char *const JSON_STEPS[] = {
    "out.csv",
    "count",
    "out.json",
    "read:bad=skip/out.jsonl",
    "read:bad=skip/rejects.csv",
    "read:bad=skip/schema",
    "read:bad=skip/out.xml",
    "read:bad=skip/cols:a.b,a[0],a/sort:a/out.csv",
    "read:bad=skip/explode:a/out.csv",
    "read:bad=skip,record=data.items/out.csv",
    "read:bad=skip,record=./out.csv",
};

static void run_json(struct text input, unsigned variant)
{
    run_file("f.json", input, JSON_STEPS[variant]);
}

static const char *const XML_STEPS[] = {
    "out.csv",
    "count",
    "read:bad=skip/out.jsonl",
    "read:bad=skip/rejects.csv",
    "read:bad=skip/out.xml",
    "read:bad=skip/cols:a/out.csv",
    "read:bad=skip,record=row/out.csv",
    "read:bad=skip/by:a/out.csv",
};

static void run_xml(struct text input, unsigned variant)
{
    run_file("f.xml", input, XML_STEPS[variant]);
}

const struct target csv_target = {"csv", run_csv, COUNT_OF(CSV_STEPS)};
const struct target layout_target = {"layout", run_layout, COUNT_OF(LAYOUT_STEPS)};
const struct target log_target = {"log", run_log, COUNT_OF(LOG_STEPS)};
const struct target json_target = {"json", run_json, COUNT_OF(JSON_STEPS)};
const struct target xml_target = {"xml", run_xml, COUNT_OF(XML_STEPS)};
