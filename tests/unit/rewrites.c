/* The shapes of prepared plans, written from the root down, with a join's other side in brackets.
 */
#include "tests/unit/plans.h"

#include <inttypes.h>

static void describe(const struct plan_node *node, struct buffer *out)
{
    for (; node->input; node = node->input) {
        buffer_printf(out, "%s%s%s%s%s", node->is_lenient ? "lenient " : "",
                      node->builds_input ? "swapped " : "", node->rank ? "ranked " : "",
                      node->checks_spelling ? "checked " : "", NODE_TRAITS[node->kind].name);
        if (node->kind == PLAN_SORT)
            buffer_printf(out, " by %u", node->keys.count);
        if (node->kind == PLAN_SORT && node->limit != NO_LIMIT)
            buffer_printf(out, " top %" PRIu64, node->limit);
        if (node->side) {
            buffer_printf(out, " [");
            describe(node->side, out);
            buffer_printf(out, "]");
        }
        buffer_printf(out, ", ");
    }
    buffer_printf(out, "%s", node->table->query->source);
}

static void expect_shape(const char *path, unsigned goal, const char *shape)
{
    struct bound bound;
    SCOPED_BUFFER out = {0};
    bound_open(&bound, path);
    assert_int_equal(plan_prepare(&bound.plan, goal, &(struct error){0}), 0);
    describe(bound.plan.root, &out);
    buffer_append_byte(&out, '\0');
    assert_string_equal(out.data, shape);
    bound_close(&bound);
}

static void filters_move_to_the_side_that_they_test(void **state)
{
    expect_shape("large/join:tiny,k/x>1", WANTS_ROWS, "filter, join [tiny], lenient filter, large");
    expect_shape("large/join:tiny,k/x_2>1", WANTS_ROWS,
                 "filter, join [lenient filter, tiny], large");
    expect_shape("large/join:tiny,k/(x=1 && x_2=2) || (x=3 && x_2=4)", WANTS_ROWS,
                 "filter, join [lenient filter, tiny], lenient filter, large");
    expect_shape("small/join:large,k/x>1", AS_WRITTEN, "filter, join [large], small");
    expect_shape("large/sort:x/y>1", WANTS_ROWS, "filter, sort by 1, lenient filter, large");
}

static void filters_stay_where_moving_would_change_the_rows(void **state)
{
    expect_shape("large/join:tiny,k/x=1 || x_2=2", WANTS_ROWS, "filter, join [tiny], large");
    expect_shape("large/leftjoin:tiny,k/missing(x_2)", WANTS_ROWS, "filter, join [tiny], large");
    expect_shape("large/head:5/x>1", WANTS_ROWS, "filter, head, large");
    expect_shape("large/distinct:k/x>1", WANTS_ROWS, "filter, limit by, large");
}

static void a_join_indexes_its_smaller_side_if_order_is_not_seen(void **state)
{
    expect_shape("small/join:large,k", 0, "swapped join [large], small");
    expect_shape("small/join:large,k", WANTS_ROWS, "join [large], small");
    expect_shape("large/join:small,k", 0, "join [small], large");
    expect_shape("small/leftjoin:large,k", 0, "join [large], small");
    expect_shape("small/join:large,k/agg:first(x)", WANTS_ROWS, "group, join [large], small");
    expect_shape("small/join:large,k/by:x", WANTS_ROWS,
                 "sort by 1, checked group, swapped join [large], small");
    expect_shape("small/join:large,k/by:x", WANTS_ROWS | KEEPS_ORDER,
                 "sort by 1, group, join [large], small");
}

static void sorts_are_dropped_merged_and_limited(void **state)
{
    expect_shape("large/sort:x", 0, "large");
    expect_shape("large/sort:x/agg:last(y)", WANTS_ROWS, "group, sort by 1, large");
    expect_shape("large/by:k/agg:s=sum(x)/agg:max(s)", WANTS_ROWS, "checked group, group, large");
    expect_shape("large/sort:x/sort:y,k", WANTS_ROWS, "sort by 3, large");
    expect_shape("large/by:k/sort:-count/head:7", WANTS_ROWS,
                 "head, sort by 2 top 7, group, large");
    expect_shape("large/sort:x/head:2,by=k", WANTS_ROWS,
                 "limit by, sort by 1, ranked limit by, large");
    expect_shape("large/distinct:k", 0, "group, large");
}

static void a_selective_join_filters_keys_early(void **state)
{
    expect_shape("large/join:small,k/join:(tiny%2Fy=1),x", WANTS_ROWS,
                 "join [filter, tiny], join [small], key filter, large");
    expect_shape("large/join:small,k/join:tiny,x", WANTS_ROWS, "join [tiny], join [small], large");
    expect_shape("large/join:small,k/leftjoin:(tiny%2Fy=1),x", WANTS_ROWS,
                 "join [filter, tiny], join [small], large");
    expect_shape("large/join:small,k/join:(small%2Fcols:x,z=k),x/join:(tiny%2Fy=1),z=y", WANTS_ROWS,
                 "join [filter, tiny], join [key filter, small], join [small], key filter, large");
}

static void a_side_with_unique_keys_is_not_sorted(void **state)
{
    expect_shape("large/join:(small%2Fby:k),k", WANTS_ROWS, "join [group, small], large");
    expect_shape("large/join:(small%2Fby:k,x),k", WANTS_ROWS,
                 "join [sort by 2, group, small], large");
    expect_shape("large/join:(small%2Fby:k),k", WANTS_ROWS | AS_WRITTEN,
                 "join [sort by 1, group, small], large");
}

static const struct expr *first_argument(const struct plan *plan, uint32_t column)
{
    const struct expr *expr = plan->columns.items[column];
    return (expr->op == OP_SLOT ? plan_slot(plan, expr->slot)->definition : expr)->args.items[0];
}

static void equal_expressions_are_one(void **state)
{
    struct bound bound;
    bound_open(&bound, "large/cols:a=x*2+1,b=x*2-y,c=x*2.0+1");
    assert_int_equal(plan_prepare(&bound.plan, WANTS_ROWS, &(struct error){0}), 0);
    assert_ptr_equal(first_argument(&bound.plan, 0), first_argument(&bound.plan, 1));
    assert_true(first_argument(&bound.plan, 0)->memo);
    assert_ptr_not_equal(first_argument(&bound.plan, 0), first_argument(&bound.plan, 2));
    assert_false(first_argument(&bound.plan, 2)->memo);
    bound_close(&bound);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(filters_move_to_the_side_that_they_test),
        cmocka_unit_test(filters_stay_where_moving_would_change_the_rows),
        cmocka_unit_test(a_join_indexes_its_smaller_side_if_order_is_not_seen),
        cmocka_unit_test(sorts_are_dropped_merged_and_limited),
        cmocka_unit_test(a_selective_join_filters_keys_early),
        cmocka_unit_test(a_side_with_unique_keys_is_not_sorted),
        cmocka_unit_test(equal_expressions_are_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
