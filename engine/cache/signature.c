#include "engine/cache/signature.h"

struct signer {
    struct cache_key *slots; /* for each, a key of how it is made */
    struct buffer bytes;
};

static void sign_text(struct buffer *out, struct text text)
{
    buffer_append_varint(out, text.size);
    buffer_append_text(out, text);
}

static void sign_expr(struct signer *signer, const struct expr *expr)
{
    struct buffer *out = &signer->bytes;
    buffer_append_varint(out, expr->op);
    buffer_append_varint(out, expr->dialect);
    buffer_append_varint(out, expr->args.count);
    sign_text(out, expr->source);
    value_append(out, expr->value);
    if (expr->op == OP_SLOT)
        buffer_append(out, &signer->slots[expr->slot], sizeof *signer->slots);
    for (uint32_t i = 0; i < expr->args.count; i++)
        sign_expr(signer, expr->args.items[i]);
}

static void sign_exprs(struct signer *signer, const struct expr_list *exprs)
{
    buffer_append_varint(&signer->bytes, exprs->count);
    for (uint32_t i = 0; i < exprs->count; i++)
        sign_expr(signer, exprs->items[i]);
}

/* By names and not numbers, so that a new column in one file costs nothing of the others. */
static void sign_slots(struct signer *signer, const struct relation *relation)
{
    const struct plan *plan = &relation->plan;
    for (uint32_t slot = 0; slot < plan_slot_count(plan); slot++) {
        signer->bytes.size = 0;
        if (slot < plan->source_width)
            buffer_printf(&signer->bytes, "\xff%s", names_at(&relation->table.columns.names, slot));
        else if (plan_slot(plan, slot)->expr)
            sign_expr(signer, plan_slot(plan, slot)->expr);
        else
            buffer_printf(&signer->bytes, "\xfe%u", slot - plan->source_width);
        signer->slots[slot] = cache_key_extend((struct cache_key){0}, buffer_text(&signer->bytes));
    }
    signer->bytes.size = 0;
}

static void sign_stage(struct signer *signer, const struct stage *stage, uint32_t source_width)
{
    sign_text(&signer->bytes, text_of(stage->text ? stage->text : ""));
    buffer_append_varint(&signer->bytes, stage->kind);
    buffer_append_varint(&signer->bytes, stage->limit);
    buffer_append_varint(&signer->bytes, stage->first_slot - source_width);
    sign_exprs(signer, &stage->keys);
    sign_exprs(signer, &stage->aggregates);
    sign_exprs(signer, &stage->carried);
    if (stage->descending)
        buffer_append(&signer->bytes, stage->descending, stage->keys.count);
}

static bool sign_consumer(struct signer *signer, const struct oper *last)
{
    const struct expr_list *columns =
        last->ops->sign ? last->ops->sign(last, &signer->bytes) : NULL;
    if (columns)
        sign_exprs(signer, columns);
    return columns != NULL;
}

static bool sign_stages(struct signer *signer, const struct context *context,
                        const struct relation *relation, const struct oper *last)
{
    const struct relation *side = relation->sides;
    for (const struct stage *stage = relation->plan.first; stage; stage = stage->next) {
        sign_stage(signer, stage, relation->plan.source_width);
        if (stage->kind == STAGE_GROUP || stage->kind == STAGE_SORT)
            return stage->kind == STAGE_GROUP || stage->limit != NO_LIMIT;
        if (stage->kind == STAGE_HEAD || stage->kind == STAGE_PICK)
            return false;
        if (stage->kind != STAGE_JOIN)
            continue;
        if (!context->inputs_settled || context->provisional)
            return false;
        struct cache_key key = cache_key_of(side++);
        buffer_append(&signer->bytes, &key, sizeof key);
    }
    return sign_consumer(signer, last);
}

bool signature_of_scan(const struct scanner *scanner, const struct relation *relation,
                       const struct oper *last, struct cache_key *out)
{
    SCOPED_ARENA arena = {0};
    struct signer signer = {0};
    if (relation &&
        !(signer.slots = ARENA_NEW(&arena, struct cache_key, plan_slot_count(&relation->plan))))
        return false;
    if (relation)
        sign_slots(&signer, relation);
    bool is_signed = !scanner->context->rejects &&
                     (relation ? sign_stages(&signer, scanner->context, relation, last)
                               : sign_consumer(&signer, last)) &&
                     !signer.bytes.failed;
    *out =
        cache_key_extend(cache_key_of_reading(scanner->table->query), buffer_text(&signer.bytes));
    *out = cache_key_of_trust(*out, scanner->context->engine);
    buffer_free(&signer.bytes);
    return is_signed;
}

uint64_t signature_of_file(const struct scanner *scanner, const struct table_file *file)
{
    const struct table *table = scanner->table;
    const struct column_map *column_map = file->column_map;
    const struct plan *plan = scanner->plan;
    const char *path = file->input->path;
    bool uses_path = plan && table->path_slot != NO_SLOT && plan_slot(plan, table->path_slot)->uses;
    struct text file_schema = key_table_key(&table->file_schemas, column_map->id);
    uint64_t hash = XXH3_64bits_withSeed(file_schema.data, file_schema.size, file->data_offset);
    hash = XXH3_64bits_withSeed(path, uses_path ? strlen(path) : (size_t)(path_base(path) - path),
                                hash);
    const char *codec = file->input->compression ? file->input->compression->extension : "";
    const char *encoding = file->input->declared_encoding;
    hash = XXH3_64bits_withSeed(codec, strlen(codec), hash);
    hash = XXH3_64bits_withSeed(encoding, strlen(encoding), hash);
    for (uint32_t column = 0; plan && column < names_count(&column_map->names); column++) {
        const char *name = names_at(&table->columns.names, column_map->slots[column]);
        if (plan_slot(plan, column_map->slots[column])->uses)
            hash = XXH3_64bits_withSeed(name, strlen(name), hash + column);
    }
    return hash;
}
