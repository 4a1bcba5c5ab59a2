"""TPC-H in Polars. Its optimizer moves the filters before the joins."""

from collections.abc import Callable
from datetime import date

import polars as pl
from polars import LazyFrame, col

Tables = Callable[[str], LazyFrame]

REVENUE = col("l_extendedprice") * (1 - col("l_discount"))
IS_LATE = col("l_receiptdate") > col("l_commitdate")


def during(column: str, first: str, end: str) -> pl.Expr:
    return col(column).is_between(date.fromisoformat(first), date.fromisoformat(end), "left")


def join(rows: LazyFrame, *sides: tuple[LazyFrame, str, str]) -> LazyFrame:
    """Each side comes with our keys and its own. Only ours remain."""
    for side, ours, theirs in sides:
        rows = rows.join(side, left_on=ours.split(), right_on=theirs.split(), suffix="_2")
    return rows


def order(rows: LazyFrame, keys: str) -> LazyFrame:
    names = keys.split()
    return rows.sort([n.lstrip("-") for n in names], descending=[n[0] == "-" for n in names])


def customer_lines(t: Tables) -> LazyFrame:
    return join(
        t("customer"),
        (t("orders"), "c_custkey", "o_custkey"),
        (t("lineitem"), "o_orderkey", "l_orderkey"),
    )


def part_lines(t: Tables) -> LazyFrame:
    return join(
        t("part"),
        (t("lineitem"), "p_partkey", "l_partkey"),
        (t("supplier"), "l_suppkey", "s_suppkey"),
        (t("orders"), "l_orderkey", "o_orderkey"),
    )


def line_parts(t: Tables) -> LazyFrame:
    return join(t("lineitem"), (t("part"), "l_partkey", "p_partkey"))


def suppliers(t: Tables) -> LazyFrame:
    return join(t("supplier"), (t("nation"), "s_nationkey", "n_nationkey"))


def q1(t: Tables) -> LazyFrame:
    return (
        t("lineitem")
        .filter(col("l_shipdate") <= date(1998, 9, 2))
        .group_by("l_returnflag", "l_linestatus")
        .agg(
            sum_qty=pl.sum("l_quantity"),
            sum_base_price=pl.sum("l_extendedprice"),
            sum_disc_price=REVENUE.sum(),
            sum_charge=(REVENUE * (1 + col("l_tax"))).sum(),
            avg_qty=pl.mean("l_quantity"),
            avg_price=pl.mean("l_extendedprice"),
            avg_disc=pl.mean("l_discount"),
            count_order=pl.len(),
        )
        .sort("l_returnflag", "l_linestatus")
    )


def q2(t: Tables) -> LazyFrame:
    shown = "s_acctbal s_name n_name p_partkey p_mfgr s_address s_phone s_comment"
    return (
        join(
            t("part"),
            (t("partsupp"), "p_partkey", "ps_partkey"),
            (suppliers(t), "ps_suppkey", "s_suppkey"),
            (t("region"), "n_regionkey", "r_regionkey"),
        )
        .filter(col("p_type").str.ends_with("BRASS"), p_size=15, r_name="EUROPE")
        .filter(col("ps_supplycost") == col("ps_supplycost").min().over("p_partkey"))
        .select(shown.split())
        .pipe(order, "-s_acctbal n_name s_name p_partkey")
        .head(100)
    )


def q3(t: Tables) -> LazyFrame:
    day = date(1995, 3, 15)
    return (
        customer_lines(t)
        .filter(col("o_orderdate") < day, col("l_shipdate") > day, c_mktsegment="BUILDING")
        .group_by("o_orderkey", "o_orderdate", "o_shippriority")
        .agg(revenue=REVENUE.sum())
        .select(col("o_orderkey").alias("l_orderkey"), "revenue", "o_orderdate", "o_shippriority")
        .pipe(order, "-revenue o_orderdate")
        .head(10)
    )


def q4(t: Tables) -> LazyFrame:
    return (
        t("orders")
        .join(
            t("lineitem").filter(IS_LATE), how="semi", left_on="o_orderkey", right_on="l_orderkey"
        )
        .filter(during("o_orderdate", "1993-07-01", "1993-10-01"))
        .group_by("o_orderpriority")
        .len("order_count")
        .sort("o_orderpriority")
    )


def q5(t: Tables) -> LazyFrame:
    return (
        join(
            customer_lines(t),
            (suppliers(t), "l_suppkey c_nationkey", "s_suppkey s_nationkey"),
            (t("region"), "n_regionkey", "r_regionkey"),
        )
        .filter(during("o_orderdate", "1994-01-01", "1995-01-01"), r_name="ASIA")
        .group_by("n_name")
        .agg(revenue=REVENUE.sum())
        .pipe(order, "-revenue")
    )


def q6(t: Tables) -> LazyFrame:
    return (
        t("lineitem")
        .filter(
            during("l_shipdate", "1994-01-01", "1995-01-01"),
            col("l_discount").is_between(0.05, 0.07),
            col("l_quantity") < 24,
        )
        .select(revenue=(col("l_extendedprice") * col("l_discount")).sum())
    )


def q7(t: Tables) -> LazyFrame:
    nations = t("nation").filter(col("n_name").is_in(["FRANCE", "GERMANY"]))
    return (
        join(
            t("supplier"),
            (nations, "s_nationkey", "n_nationkey"),
            (t("lineitem"), "s_suppkey", "l_suppkey"),
            (t("orders"), "l_orderkey", "o_orderkey"),
            (t("customer"), "o_custkey", "c_custkey"),
            (nations, "c_nationkey", "n_nationkey"),
        )
        .filter(col("n_name") != col("n_name_2"), during("l_shipdate", "1995-01-01", "1997-01-01"))
        .group_by(supp_nation="n_name", cust_nation="n_name_2", l_year=col("l_shipdate").dt.year())
        .agg(revenue=REVENUE.sum())
        .sort("supp_nation", "cust_nation", "l_year")
    )


def q8(t: Tables) -> LazyFrame:
    brazil = pl.when(n_name_2="BRAZIL").then(REVENUE).otherwise(0)
    return (
        join(
            part_lines(t),
            (t("customer"), "o_custkey", "c_custkey"),
            (t("nation"), "c_nationkey", "n_nationkey"),
            (t("nation"), "s_nationkey", "n_nationkey"),
            (t("region"), "n_regionkey", "r_regionkey"),
        )
        .filter(
            during("o_orderdate", "1995-01-01", "1997-01-01"),
            r_name="AMERICA",
            p_type="ECONOMY ANODIZED STEEL",
        )
        .group_by(o_year=col("o_orderdate").dt.year())
        .agg(mkt_share=brazil.sum() / REVENUE.sum())
        .sort("o_year")
    )


def q9(t: Tables) -> LazyFrame:
    return (
        join(
            part_lines(t),
            (t("partsupp"), "l_suppkey p_partkey", "ps_suppkey ps_partkey"),
            (t("nation"), "s_nationkey", "n_nationkey"),
        )
        .filter(col("p_name").str.contains("green", literal=True))
        .group_by(nation="n_name", o_year=col("o_orderdate").dt.year())
        .agg(sum_profit=(REVENUE - col("ps_supplycost") * col("l_quantity")).sum())
        .pipe(order, "nation -o_year")
    )


def q10(t: Tables) -> LazyFrame:
    details = ["c_acctbal", "n_name", "c_address", "c_phone", "c_comment"]
    return (
        join(customer_lines(t), (t("nation"), "c_nationkey", "n_nationkey"))
        .filter(during("o_orderdate", "1993-10-01", "1994-01-01"), l_returnflag="R")
        .group_by("c_custkey", "c_name", *details)
        .agg(revenue=REVENUE.sum())
        .select("c_custkey", "c_name", "revenue", *details)
        .pipe(order, "-revenue")
        .head(20)
    )


def q11(t: Tables) -> LazyFrame:
    return (
        join(t("partsupp"), (suppliers(t), "ps_suppkey", "s_suppkey"))
        .filter(n_name="GERMANY")
        .group_by("ps_partkey")
        .agg(value=(col("ps_supplycost") * col("ps_availqty")).sum())
        .filter(col("value") > pl.sum("value") * 0.0001)
        .pipe(order, "-value")
    )


def q12(t: Tables) -> LazyFrame:
    urgent = col("o_orderpriority").is_in(["1-URGENT", "2-HIGH"])
    return (
        join(t("orders"), (t("lineitem"), "o_orderkey", "l_orderkey"))
        .filter(
            col("l_shipmode").is_in(["MAIL", "SHIP"]),
            IS_LATE,
            col("l_shipdate") < col("l_commitdate"),
            during("l_receiptdate", "1994-01-01", "1995-01-01"),
        )
        .group_by("l_shipmode")
        .agg(high_line_count=urgent.sum(), low_line_count=(~urgent).sum())
        .sort("l_shipmode")
    )


def q13(t: Tables) -> LazyFrame:
    orders = t("orders").filter(~col("o_comment").str.contains("special.*requests"))
    return (
        t("customer")
        .join(orders, how="left", left_on="c_custkey", right_on="o_custkey")
        .group_by("c_custkey")
        .agg(c_count=pl.count("o_orderkey"))
        .group_by("c_count")
        .len("custdist")
        .pipe(order, "-custdist -c_count")
    )


def q14(t: Tables) -> LazyFrame:
    promoted = pl.when(col("p_type").str.starts_with("PROMO")).then(REVENUE).otherwise(0)
    return (
        line_parts(t)
        .filter(during("l_shipdate", "1995-09-01", "1995-10-01"))
        .select(promo_revenue=100 * promoted.sum() / REVENUE.sum())
    )


def q15(t: Tables) -> LazyFrame:
    best = (
        t("lineitem")
        .filter(during("l_shipdate", "1996-01-01", "1996-04-01"))
        .group_by("l_suppkey")
        .agg(total_revenue=REVENUE.sum())
        .filter(col("total_revenue") == pl.max("total_revenue"))
    )
    return (
        join(t("supplier"), (best, "s_suppkey", "l_suppkey"))
        .select("s_suppkey", "s_name", "s_address", "s_phone", "total_revenue")
        .sort("s_suppkey")
    )


def q16(t: Tables) -> LazyFrame:
    blamed = t("supplier").filter(col("s_comment").str.contains("Customer.*Complaints"))
    return (
        join(t("partsupp"), (t("part"), "ps_partkey", "p_partkey"))
        .filter(
            col("p_brand") != "Brand#45",
            ~col("p_type").str.starts_with("MEDIUM POLISHED"),
            col("p_size").is_in([49, 14, 23, 45, 19, 3, 36, 9]),
        )
        .join(blamed, how="anti", left_on="ps_suppkey", right_on="s_suppkey")
        .group_by("p_brand", "p_type", "p_size")
        .agg(supplier_cnt=pl.n_unique("ps_suppkey"))
        .pipe(order, "-supplier_cnt p_brand p_type p_size")
    )


def q17(t: Tables) -> LazyFrame:
    return (
        line_parts(t)
        .filter(p_brand="Brand#23", p_container="MED BOX")
        .filter(col("l_quantity") < 0.2 * pl.mean("l_quantity").over("l_partkey"))
        .select(avg_yearly=pl.sum("l_extendedprice") / 7)
    )


def q18(t: Tables) -> LazyFrame:
    large = (
        t("lineitem")
        .group_by("l_orderkey")
        .agg(sum_qty=pl.sum("l_quantity"))
        .filter(col("sum_qty") > 300)
    )
    orders = join(t("orders"), (large, "o_orderkey", "l_orderkey"))
    return (
        join(t("customer"), (orders, "c_custkey", "o_custkey"))
        .select("c_name", "c_custkey", "o_orderkey", "o_orderdate", "o_totalprice", "sum_qty")
        .pipe(order, "-o_totalprice o_orderdate")
        .head(100)
    )


def q19(t: Tables) -> LazyFrame:
    def discounted(brand: int, size: str, containers: str, quantity: int, largest: int) -> pl.Expr:
        return (
            (col("p_brand") == f"Brand#{brand}")
            & col("p_container").is_in([f"{size} {name}" for name in containers.split()])
            & col("l_quantity").is_between(quantity, quantity + 10)
            & col("p_size").is_between(1, largest)
        )

    return (
        line_parts(t)
        .filter(
            discounted(12, "SM", "CASE BOX PACK PKG", 1, 5)
            | discounted(23, "MED", "BAG BOX PKG PACK", 10, 10)
            | discounted(34, "LG", "CASE BOX PACK PKG", 20, 15),
            col("l_shipmode").is_in(["AIR", "AIR REG"]),
            l_shipinstruct="DELIVER IN PERSON",
        )
        .select(revenue=REVENUE.sum())
    )


def q20(t: Tables) -> LazyFrame:
    shipped = (
        t("lineitem")
        .filter(during("l_shipdate", "1994-01-01", "1995-01-01"))
        .group_by("l_partkey", "l_suppkey")
        .agg(shipped=pl.sum("l_quantity"))
    )
    excess = join(
        t("partsupp"),
        (t("part"), "ps_partkey", "p_partkey"),
        (shipped, "ps_partkey ps_suppkey", "l_partkey l_suppkey"),
    ).filter(col("p_name").str.starts_with("forest"), col("ps_availqty") > 0.5 * col("shipped"))
    return (
        suppliers(t)
        .filter(n_name="CANADA")
        .join(excess, how="semi", left_on="s_suppkey", right_on="ps_suppkey")
        .select("s_name", "s_address")
        .sort("s_name")
    )


def q21(t: Tables) -> LazyFrame:
    late = t("lineitem").filter(IS_LATE)
    every = t("lineitem").group_by("l_orderkey").agg(suppliers=pl.n_unique("l_suppkey"))
    return (
        join(
            suppliers(t),
            (late, "s_suppkey", "l_suppkey"),
            (t("orders"), "l_orderkey", "o_orderkey"),
        )
        .join(every, "l_orderkey")
        .join(late.group_by("l_orderkey").agg(late=pl.n_unique("l_suppkey")), "l_orderkey")
        .filter(col("suppliers") > 1, late=1, o_orderstatus="F", n_name="SAUDI ARABIA")
        .group_by("s_name")
        .len("numwait")
        .pipe(order, "-numwait s_name")
        .head(100)
    )


def q22(t: Tables) -> LazyFrame:
    balance = col("c_acctbal")
    return (
        t("customer")
        .with_columns(cntrycode=col("c_phone").str.slice(0, 2))
        .filter(col("cntrycode").is_in(["13", "31", "23", "29", "30", "18", "17"]))
        .filter(balance > balance.filter(balance > 0).mean())
        .join(t("orders"), how="anti", left_on="c_custkey", right_on="o_custkey")
        .group_by("cntrycode")
        .agg(numcust=pl.len(), totacctbal=balance.sum())
        .sort("cntrycode")
    )
