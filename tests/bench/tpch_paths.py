"""TPC-H as siftfs paths, untuned.

Tables are joined in the order that the SQL names them, as far as their keys allow, and the filters
follow the joins. A subquery is the side of a join. One that gives a single value is joined on a
constant.
"""


def path(*steps: str) -> str:
    return "/".join(steps)


def side(*steps: str) -> str:
    return "(" + path(*steps).replace("%", "%25").replace("/", "%2F") + ")"


def with_value(*steps: str) -> str:
    return f"set:one=1/join:{side(*steps, 'set:one=1')},one"


REVENUE = "l_extendedprice*(1 - l_discount)"
SUPPLIER_NATION = "join:nation.csv,s_nationkey=n_nationkey"
REGION = "join:region.csv,n_regionkey=r_regionkey"
OFFERS = path("partsupp.csv", "join:supplier.csv,ps_suppkey=s_suppkey", SUPPLIER_NATION)
CUSTOMER_LINES = path(
    "customer.csv", "join:orders.csv,c_custkey=o_custkey", "join:lineitem.csv,o_orderkey=l_orderkey"
)
PART_LINES = path(
    "part.csv", "join:lineitem.csv,p_partkey=l_partkey", "join:supplier.csv,l_suppkey=s_suppkey"
)
SUPPLIER_LINES = path(
    "supplier.csv", "join:lineitem.csv,s_suppkey=l_suppkey", "join:orders.csv,l_orderkey=o_orderkey"
)
LINE_PARTS = path("lineitem.csv", "join:part.csv,l_partkey=p_partkey")
SUPPLIER_REVENUE = path(
    "lineitem.csv",
    "l_shipdate>=1996-01-01 && l_shipdate<1996-04-01",
    "by:l_suppkey",
    f"agg:total_revenue=sum({REVENUE})",
)
URGENT = "in(o_orderpriority,'1-URGENT','2-HIGH')"
IN_COUNTRIES = "in(substr(c_phone,1,2),'13','31','23','29','30','18','17')"


def discounted(brand: int, size: str, containers: str, quantity: int, largest: int) -> str:
    names = ",".join(f"'{size} {name}'" for name in containers.split())
    return (
        f"(p_brand='Brand#{brand}' && in(p_container,{names}) && l_quantity>={quantity} && "
        f"l_quantity<={quantity + 10} && p_size>=1 && p_size<={largest} && "
        "in(l_shipmode,'AIR','AIR REG') && l_shipinstruct='DELIVER IN PERSON')"
    )


PATHS = {
    1: path(
        "lineitem.csv",
        "l_shipdate<=1998-09-02",
        "by:l_returnflag,l_linestatus",
        "agg:sum_qty=sum(l_quantity),sum_base_price=sum(l_extendedprice),"
        f"sum_disc_price=sum({REVENUE}),sum_charge=sum({REVENUE}*(1 + l_tax)),"
        "avg_qty=avg(l_quantity),avg_price=avg(l_extendedprice),avg_disc=avg(l_discount),"
        "count_order=count()",
    ),
    2: path(
        "part.csv",
        "join:partsupp.csv,p_partkey=ps_partkey",
        "join:supplier.csv,ps_suppkey=s_suppkey",
        SUPPLIER_NATION,
        REGION,
        "join:"
        + side(OFFERS, REGION, "r_name='EUROPE'", "by:ps_partkey", "agg:least=min(ps_supplycost)")
        + ",ps_partkey",
        "p_size=15 && ends(p_type,'BRASS') && r_name='EUROPE' && ps_supplycost=$least",
        "cols:s_acctbal,s_name,n_name,p_partkey,p_mfgr,s_address,s_phone,s_comment",
        "sort:-s_acctbal,n_name,s_name,p_partkey",
        "head:100",
    ),
    3: path(
        CUSTOMER_LINES,
        "c_mktsegment='BUILDING' && o_orderdate<1995-03-15 && l_shipdate>1995-03-15",
        "by:l_orderkey,o_orderdate,o_shippriority",
        f"agg:revenue=sum({REVENUE})",
        "cols:l_orderkey,revenue,o_orderdate,o_shippriority",
        "sort:-revenue,o_orderdate",
        "head:10",
    ),
    4: path(
        "orders.csv",
        "join:"
        + side("lineitem.csv", "l_commitdate<l_receiptdate", "distinct:l_orderkey")
        + ",o_orderkey=l_orderkey",
        "o_orderdate>=1993-07-01 && o_orderdate<1993-10-01",
        "by:o_orderpriority",
        "agg:order_count=count()",
    ),
    5: path(
        CUSTOMER_LINES,
        "join:supplier.csv,l_suppkey=s_suppkey,c_nationkey=s_nationkey",
        SUPPLIER_NATION,
        REGION,
        "r_name='ASIA' && o_orderdate>=1994-01-01 && o_orderdate<1995-01-01",
        "by:n_name",
        f"agg:revenue=sum({REVENUE})",
        "sort:-revenue",
    ),
    6: path(
        "lineitem.csv",
        "l_shipdate>=1994-01-01 && l_shipdate<1995-01-01 && l_discount>=0.05 && l_discount<=0.07"
        " && l_quantity<24",
        "agg:revenue=sum(l_extendedprice*l_discount)",
    ),
    7: path(
        SUPPLIER_LINES,
        "join:customer.csv,o_custkey=c_custkey",
        SUPPLIER_NATION,
        "join:nation.csv,c_nationkey=n_nationkey",
        "(n_name='FRANCE' && n_name_2='GERMANY' || n_name='GERMANY' && n_name_2='FRANCE')"
        " && l_shipdate>=1995-01-01 && l_shipdate<=1996-12-31",
        "by:supp_nation=n_name,cust_nation=n_name_2,l_year=year(l_shipdate)",
        f"agg:revenue=sum({REVENUE})",
    ),
    8: path(
        PART_LINES,
        "join:orders.csv,l_orderkey=o_orderkey",
        "join:customer.csv,o_custkey=c_custkey",
        "join:nation.csv,c_nationkey=n_nationkey",
        SUPPLIER_NATION,
        REGION,
        "r_name='AMERICA' && o_orderdate>=1995-01-01 && o_orderdate<=1996-12-31"
        " && p_type='ECONOMY ANODIZED STEEL'",
        f"set:volume={REVENUE}",
        "by:o_year=year(o_orderdate)",
        "agg:brazil=sum(if(n_name_2='BRAZIL',volume,0)),total=sum(volume)",
        "cols:o_year,mkt_share=brazil div total",
    ),
    9: path(
        PART_LINES,
        "join:partsupp.csv,l_suppkey=ps_suppkey,l_partkey=ps_partkey",
        "join:orders.csv,l_orderkey=o_orderkey",
        SUPPLIER_NATION,
        "contains(p_name,'green')",
        "by:nation=n_name,o_year=year(o_orderdate)",
        f"agg:sum_profit=sum({REVENUE} - ps_supplycost*l_quantity)",
        "sort:nation,-o_year",
    ),
    10: path(
        CUSTOMER_LINES,
        "join:nation.csv,c_nationkey=n_nationkey",
        "o_orderdate>=1993-10-01 && o_orderdate<1994-01-01 && l_returnflag='R'",
        "by:c_custkey,c_name,c_acctbal,c_phone,n_name,c_address,c_comment",
        f"agg:revenue=sum({REVENUE})",
        "cols:c_custkey,c_name,revenue,c_acctbal,n_name,c_address,c_phone,c_comment",
        "sort:-revenue",
        "head:20",
    ),
    11: path(
        OFFERS,
        "n_name='GERMANY'",
        "by:ps_partkey",
        "agg:value=sum(ps_supplycost*ps_availqty)",
        with_value(OFFERS, "n_name='GERMANY'", "agg:total=sum(ps_supplycost*ps_availqty)"),
        "value>total*0.0001",
        "cols:ps_partkey,value",
        "sort:-value",
    ),
    12: path(
        "orders.csv",
        "join:lineitem.csv,o_orderkey=l_orderkey",
        "in(l_shipmode,'MAIL','SHIP') && l_commitdate<l_receiptdate && l_shipdate<l_commitdate"
        " && l_receiptdate>=1994-01-01 && l_receiptdate<1995-01-01",
        "by:l_shipmode",
        f"agg:high_line_count=sum(if({URGENT},1,0)),low_line_count=sum(if({URGENT},0,1))",
    ),
    13: path(
        "customer.csv",
        "leftjoin:" + side("orders.csv", "o_comment!~'special.*requests'") + ",c_custkey=o_custkey",
        "by:c_custkey",
        "agg:c_count=count(o_orderkey)",
        "by:c_count",
        "agg:custdist=count()",
        "sort:-custdist,-c_count",
    ),
    14: path(
        LINE_PARTS,
        "l_shipdate>=1995-09-01 && l_shipdate<1995-10-01",
        f"agg:promo=sum(if(starts(p_type,'PROMO'),{REVENUE},0)),total=sum({REVENUE})",
        "cols:promo_revenue=100*promo div total",
    ),
    15: path(
        "supplier.csv",
        f"join:{side(SUPPLIER_REVENUE)},s_suppkey=l_suppkey",
        with_value(SUPPLIER_REVENUE, "agg:most=max(total_revenue)"),
        "total_revenue=$most",
        "cols:s_suppkey,s_name,s_address,s_phone,total_revenue",
        "sort:s_suppkey",
    ),
    16: path(
        "partsupp.csv",
        "join:part.csv,ps_partkey=p_partkey",
        "leftjoin:"
        + side("supplier.csv", "s_comment~'Customer.*Complaints'")
        + ",ps_suppkey=s_suppkey",
        "p_brand!='Brand#45' && !starts(p_type,'MEDIUM POLISHED')"
        " && in(p_size,49,14,23,45,19,3,36,9) && missing(s_suppkey)",
        "by:p_brand,p_type,p_size",
        "agg:supplier_cnt=count_distinct(ps_suppkey)",
        "sort:-supplier_cnt,p_brand,p_type,p_size",
    ),
    17: path(
        LINE_PARTS,
        "join:" + side("lineitem.csv", "by:l_partkey", "agg:usual=avg(l_quantity)") + ",l_partkey",
        "p_brand='Brand#23' && p_container='MED BOX' && l_quantity<0.2*usual",
        "agg:total=sum(l_extendedprice)",
        "cols:avg_yearly=total div 7",
    ),
    18: path(
        CUSTOMER_LINES,
        "join:"
        + side("lineitem.csv", "by:l_orderkey", "agg:quantity=sum(l_quantity)", "quantity>300")
        + ",l_orderkey",
        "by:c_name,c_custkey,o_orderkey,o_orderdate,o_totalprice",
        "agg:sum_qty=sum(l_quantity)",
        "sort:-o_totalprice,o_orderdate",
        "head:100",
    ),
    19: path(
        LINE_PARTS,
        " || ".join(
            (
                discounted(12, "SM", "CASE BOX PACK PKG", 1, 5),
                discounted(23, "MED", "BAG BOX PKG PACK", 10, 10),
                discounted(34, "LG", "CASE BOX PACK PKG", 20, 15),
            )
        ),
        f"agg:revenue=sum({REVENUE})",
    ),
    20: path(
        "supplier.csv",
        SUPPLIER_NATION,
        "join:"
        + side(
            "partsupp.csv",
            "join:" + side("part.csv", "starts(p_name,'forest')") + ",ps_partkey=p_partkey",
            "join:"
            + side(
                "lineitem.csv",
                "l_shipdate>=1994-01-01 && l_shipdate<1995-01-01",
                "by:l_partkey,l_suppkey",
                "agg:shipped=sum(l_quantity)",
            )
            + ",ps_partkey=l_partkey,ps_suppkey=l_suppkey",
            "ps_availqty>0.5*shipped",
            "distinct:ps_suppkey",
        )
        + ",s_suppkey=ps_suppkey",
        "n_name='CANADA'",
        "cols:s_name,s_address",
        "sort:s_name",
    ),
    # Another supplier has a line in the order, and no other is late.
    21: path(
        SUPPLIER_LINES,
        SUPPLIER_NATION,
        "join:"
        + side("lineitem.csv", "by:l_orderkey", "agg:suppliers=count_distinct(l_suppkey)")
        + ",l_orderkey",
        "join:"
        + side(
            "lineitem.csv",
            "l_receiptdate>l_commitdate",
            "by:l_orderkey",
            "agg:late=count_distinct(l_suppkey)",
        )
        + ",l_orderkey",
        "o_orderstatus='F' && l_receiptdate>l_commitdate && suppliers>1 && late=1"
        " && n_name='SAUDI ARABIA'",
        "by:s_name",
        "agg:numwait=count()",
        "sort:-numwait,s_name",
        "head:100",
    ),
    22: path(
        "customer.csv",
        with_value("customer.csv", f"c_acctbal>0 && {IN_COUNTRIES}", "agg:usual=avg(c_acctbal)"),
        "leftjoin:" + side("orders.csv", "distinct:o_custkey") + ",c_custkey=o_custkey",
        f"{IN_COUNTRIES} && c_acctbal>usual && missing(o_custkey)",
        "by:cntrycode=substr(c_phone,1,2)",
        "agg:numcust=count(),totacctbal=sum(c_acctbal)",
    ),
}
