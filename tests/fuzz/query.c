/* An input is a query path over a few small files. Every way of running it must agree. */
#include "tests/fuzz/fuzz.h"

static const char TABLE[] = "a,b,t,s\n"
                            "1,2.5,2026-01-05T10:00:00,one two\n"
                            "-9223372036854775808,1e308,2026-02-28,\"x,\"\"y\"\"\"\n"
                            "007,NA,0001-01-01,\xc3\x9f\xc4\xb0\xf0\x9f\x99\x82\n"
                            ",0,9999-12-31T23:59:59.999999,\"\"\n"
                            "1,-0.000001,,a=1 b=2\n"
                            "123456789012345678901234567890,3,2026-01-05,one\n";
static const char NESTED[] = "{\"a\":1,\"o\":{\"k\":[1,\"x\",null],\"d\":1.5},\"l\":[1,2]}\n"
                             "{\"a\":\"z\",\"o\":null,\"l\":[],\"y\":true}\n";

static void run(struct text input, unsigned variant)
{
    rig_add("t.csv", text_of(TABLE), NULL);
    rig_add("j.jsonl", text_of(NESTED), NULL);
    const char *path = input.data;
    /* Only the text formats promise the same bytes. */
    bool is_binary = strcasestr(path, "out.avro") || strcasestr(path, "out.sqlite") ||
                     strcasestr(path, ".gz") || strcasestr(path, ".zst");
    SCOPED_ANSWER usual = rig_ask((struct question){.path = path});
    SCOPED_ANSWER other =
        rig_ask((struct question){.path = path, .way = variant ? WAY_TWIN : WAY_SPLIT});
    /* A run that has its first rows may or may not have met a later fault. */
    bool may_differ = strstr(path, "head:") && (usual.err.code || other.err.code);
    if (!is_binary && !may_differ && !strstr(path, "now"))
        answers_check_same(path, &usual, &other);
}

const struct target query_target = {"query", run, 2};
