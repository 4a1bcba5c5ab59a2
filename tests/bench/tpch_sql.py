"""TPC-H in SQL, for DuckDB and ClickHouse."""


def during(column: str, first: str, end: str) -> str:
    return f"{column} >= DATE '{first}' AND {column} < DATE '{end}'"


def discounted(brand: int, size: str, containers: str, quantity: int, largest: int) -> str:
    names = ", ".join(f"'{size} {name}'" for name in containers.split())
    return f"""(p_brand = 'Brand#{brand}' AND p_container IN ({names})
        AND l_quantity BETWEEN {quantity} AND {quantity + 10} AND p_size BETWEEN 1 AND {largest}
        AND l_shipmode IN ('AIR', 'AIR REG') AND l_shipinstruct = 'DELIVER IN PERSON')"""


REVENUE = "l_extendedprice * (1 - l_discount)"
URGENT = "o_orderpriority IN ('1-URGENT', '2-HIGH')"
CUSTOMER_LINES = """{customer} c JOIN {orders} o ON c_custkey = o_custkey
    JOIN {lineitem} l ON o_orderkey = l_orderkey"""
PART_LINES = """{part} p JOIN {lineitem} l ON p_partkey = l_partkey
    JOIN {supplier} s ON l_suppkey = s_suppkey"""
SUPPLIER_LINES = """{supplier} s JOIN {lineitem} l ON s_suppkey = l_suppkey
    JOIN {orders} o ON l_orderkey = o_orderkey"""
LINE_PARTS = "{lineitem} l JOIN {part} p ON l_partkey = p_partkey"
SUPPLIER_NATION = "JOIN {nation} n ON s_nationkey = n_nationkey"
REGION = "JOIN {region} r ON n_regionkey = r_regionkey"
OFFERS = f"{{partsupp}} ps JOIN {{supplier}} s ON ps_suppkey = s_suppkey {SUPPLIER_NATION}"
IN_COUNTRIES = "substring(c_phone, 1, 2) IN ('13', '31', '23', '29', '30', '18', '17')"

SQL = {
    1: f"""
        SELECT l_returnflag, l_linestatus, sum(l_quantity) AS sum_qty,
            sum(l_extendedprice) AS sum_base_price, sum({REVENUE}) AS sum_disc_price,
            sum({REVENUE} * (1 + l_tax)) AS sum_charge, avg(l_quantity) AS avg_qty,
            avg(l_extendedprice) AS avg_price, avg(l_discount) AS avg_disc, count(*) AS count_order
        FROM {{lineitem}} WHERE l_shipdate <= DATE '1998-09-02'
        GROUP BY l_returnflag, l_linestatus ORDER BY l_returnflag, l_linestatus""",
    2: f"""
        SELECT s_acctbal, s_name, n_name, p_partkey, p_mfgr, s_address, s_phone, s_comment
        FROM {{part}} p JOIN {{partsupp}} ps ON p_partkey = ps_partkey
            JOIN {{supplier}} s ON ps_suppkey = s_suppkey {SUPPLIER_NATION} {REGION}
        WHERE p_size = 15 AND p_type LIKE '%BRASS' AND r_name = 'EUROPE' AND ps_supplycost = (
            SELECT min(ps_supplycost) FROM {OFFERS} {REGION}
            WHERE ps_partkey = p_partkey AND r_name = 'EUROPE')
        ORDER BY s_acctbal DESC, n_name, s_name, p_partkey LIMIT 100""",
    3: f"""
        SELECT l_orderkey, sum({REVENUE}) AS revenue, o_orderdate, o_shippriority
        FROM {CUSTOMER_LINES}
        WHERE c_mktsegment = 'BUILDING' AND o_orderdate < DATE '1995-03-15'
            AND l_shipdate > DATE '1995-03-15'
        GROUP BY l_orderkey, o_orderdate, o_shippriority
        ORDER BY revenue DESC, o_orderdate LIMIT 10""",
    4: f"""
        SELECT o_orderpriority, count(*) AS order_count FROM {{orders}} o
        WHERE {during("o_orderdate", "1993-07-01", "1993-10-01")} AND o_orderkey IN (
            SELECT l_orderkey FROM {{lineitem}} l WHERE l_commitdate < l_receiptdate)
        GROUP BY o_orderpriority ORDER BY o_orderpriority""",
    5: f"""
        SELECT n_name, sum({REVENUE}) AS revenue
        FROM {CUSTOMER_LINES}
            JOIN {{supplier}} s ON l_suppkey = s_suppkey AND c_nationkey = s_nationkey
            {SUPPLIER_NATION} {REGION}
        WHERE r_name = 'ASIA' AND {during("o_orderdate", "1994-01-01", "1995-01-01")}
        GROUP BY n_name ORDER BY revenue DESC""",
    6: f"""
        SELECT sum(l_extendedprice * l_discount) AS revenue FROM {{lineitem}}
        WHERE {during("l_shipdate", "1994-01-01", "1995-01-01")}
            AND l_discount BETWEEN 0.05 AND 0.07 AND l_quantity < 24""",
    7: f"""
        SELECT n1.n_name AS supp_nation, n2.n_name AS cust_nation, year(l_shipdate) AS l_year,
            sum({REVENUE}) AS revenue
        FROM {SUPPLIER_LINES} JOIN {{customer}} c ON o_custkey = c_custkey
            JOIN {{nation}} n1 ON s_nationkey = n1.n_nationkey
            JOIN {{nation}} n2 ON c_nationkey = n2.n_nationkey
        WHERE (n1.n_name = 'FRANCE' AND n2.n_name = 'GERMANY'
                OR n1.n_name = 'GERMANY' AND n2.n_name = 'FRANCE')
            AND l_shipdate BETWEEN DATE '1995-01-01' AND DATE '1996-12-31'
        GROUP BY supp_nation, cust_nation, l_year ORDER BY supp_nation, cust_nation, l_year""",
    8: f"""
        SELECT year(o_orderdate) AS o_year,
            sum(CASE WHEN n2.n_name = 'BRAZIL' THEN {REVENUE} ELSE 0 END) / sum({REVENUE})
                AS mkt_share
        FROM {PART_LINES} JOIN {{orders}} o ON l_orderkey = o_orderkey
            JOIN {{customer}} c ON o_custkey = c_custkey
            JOIN {{nation}} n1 ON c_nationkey = n1.n_nationkey
            JOIN {{nation}} n2 ON s_nationkey = n2.n_nationkey
            JOIN {{region}} r ON n1.n_regionkey = r_regionkey
        WHERE r_name = 'AMERICA' AND o_orderdate BETWEEN DATE '1995-01-01' AND DATE '1996-12-31'
            AND p_type = 'ECONOMY ANODIZED STEEL'
        GROUP BY o_year ORDER BY o_year""",
    9: f"""
        SELECT n_name AS nation, year(o_orderdate) AS o_year,
            sum({REVENUE} - ps_supplycost * l_quantity) AS sum_profit
        FROM {PART_LINES} JOIN {{partsupp}} ps ON l_suppkey = ps_suppkey AND l_partkey = ps_partkey
            JOIN {{orders}} o ON l_orderkey = o_orderkey {SUPPLIER_NATION}
        WHERE p_name LIKE '%green%'
        GROUP BY n_name, o_year ORDER BY n_name, o_year DESC""",
    10: f"""
        SELECT c_custkey, c_name, sum({REVENUE}) AS revenue, c_acctbal, n_name, c_address, c_phone,
            c_comment
        FROM {CUSTOMER_LINES} JOIN {{nation}} n ON c_nationkey = n_nationkey
        WHERE {during("o_orderdate", "1993-10-01", "1994-01-01")} AND l_returnflag = 'R'
        GROUP BY c_custkey, c_name, c_acctbal, c_phone, n_name, c_address, c_comment
        ORDER BY revenue DESC LIMIT 20""",
    11: f"""
        SELECT ps_partkey, sum(ps_supplycost * ps_availqty) AS value
        FROM {OFFERS} WHERE n_name = 'GERMANY' GROUP BY ps_partkey
        HAVING value > (
            SELECT sum(ps_supplycost * ps_availqty) * 0.0001 FROM {OFFERS} WHERE n_name = 'GERMANY')
        ORDER BY value DESC""",
    12: f"""
        SELECT l_shipmode, sum(CASE WHEN {URGENT} THEN 1 ELSE 0 END) AS high_line_count,
            sum(CASE WHEN {URGENT} THEN 0 ELSE 1 END) AS low_line_count
        FROM {{orders}} o JOIN {{lineitem}} l ON o_orderkey = l_orderkey
        WHERE l_shipmode IN ('MAIL', 'SHIP') AND l_commitdate < l_receiptdate
            AND l_shipdate < l_commitdate AND {during("l_receiptdate", "1994-01-01", "1995-01-01")}
        GROUP BY l_shipmode ORDER BY l_shipmode""",
    13: """
        SELECT c_count, count(*) AS custdist FROM (
            SELECT c_custkey, count(o_orderkey) AS c_count
            FROM {customer} c LEFT JOIN {orders} o
                ON c_custkey = o_custkey AND o_comment NOT LIKE '%special%requests%'
            GROUP BY c_custkey)
        GROUP BY c_count ORDER BY custdist DESC, c_count DESC""",
    14: f"""
        SELECT 100 * sum(CASE WHEN p_type LIKE 'PROMO%' THEN {REVENUE} ELSE 0 END) / sum({REVENUE})
            AS promo_revenue
        FROM {LINE_PARTS} WHERE {during("l_shipdate", "1995-09-01", "1995-10-01")}""",
    # Rounded, since two sums of the same doubles need not be equal.
    15: f"""
        WITH revenue AS (
            SELECT l_suppkey, round(sum({REVENUE}), 4) AS total_revenue FROM {{lineitem}}
            WHERE {during("l_shipdate", "1996-01-01", "1996-04-01")} GROUP BY l_suppkey)
        SELECT s_suppkey, s_name, s_address, s_phone, total_revenue
        FROM {{supplier}} s JOIN revenue ON s_suppkey = l_suppkey
        WHERE total_revenue = (SELECT max(total_revenue) FROM revenue) ORDER BY s_suppkey""",
    16: """
        SELECT p_brand, p_type, p_size, count(DISTINCT ps_suppkey) AS supplier_cnt
        FROM {partsupp} ps JOIN {part} p ON ps_partkey = p_partkey
        WHERE p_brand != 'Brand#45' AND p_type NOT LIKE 'MEDIUM POLISHED%'
            AND p_size IN (49, 14, 23, 45, 19, 3, 36, 9) AND ps_suppkey NOT IN (
                SELECT s_suppkey FROM {supplier} WHERE s_comment LIKE '%Customer%Complaints%')
        GROUP BY p_brand, p_type, p_size ORDER BY supplier_cnt DESC, p_brand, p_type, p_size""",
    17: f"""
        SELECT sum(l_extendedprice) / 7 AS avg_yearly FROM {LINE_PARTS}
        WHERE p_brand = 'Brand#23' AND p_container = 'MED BOX' AND l_quantity < (
            SELECT 0.2 * avg(l_quantity) FROM {{lineitem}} l2 WHERE l_partkey = p_partkey)""",
    18: f"""
        SELECT c_name, c_custkey, o_orderkey, o_orderdate, o_totalprice, sum(l_quantity) AS sum_qty
        FROM {CUSTOMER_LINES}
        WHERE o_orderkey IN (
            SELECT l_orderkey FROM {{lineitem}} GROUP BY l_orderkey HAVING sum(l_quantity) > 300)
        GROUP BY c_name, c_custkey, o_orderkey, o_orderdate, o_totalprice
        ORDER BY o_totalprice DESC, o_orderdate LIMIT 100""",
    19: f"""
        SELECT sum({REVENUE}) AS revenue FROM {LINE_PARTS}
        WHERE {discounted(12, "SM", "CASE BOX PACK PKG", 1, 5)}
            OR {discounted(23, "MED", "BAG BOX PKG PACK", 10, 10)}
            OR {discounted(34, "LG", "CASE BOX PACK PKG", 20, 15)}""",
    20: f"""
        SELECT s_name, s_address FROM {{supplier}} s {SUPPLIER_NATION}
        WHERE n_name = 'CANADA' AND s_suppkey IN (
            SELECT ps_suppkey FROM {{partsupp}} ps
            WHERE ps_partkey IN (SELECT p_partkey FROM {{part}} WHERE p_name LIKE 'forest%')
                AND ps_availqty > (
                    SELECT 0.5 * sum(l_quantity) FROM {{lineitem}} l
                    WHERE l_partkey = ps_partkey AND l_suppkey = ps_suppkey
                        AND {during("l_shipdate", "1994-01-01", "1995-01-01")}))
        ORDER BY s_name""",
    21: f"""
        SELECT s_name, count(*) AS numwait FROM {SUPPLIER_LINES} {SUPPLIER_NATION}
        WHERE o_orderstatus = 'F' AND l.l_receiptdate > l.l_commitdate AND n_name = 'SAUDI ARABIA'
            AND EXISTS (
                SELECT 1 FROM {{lineitem}} l2
                WHERE l2.l_orderkey = l.l_orderkey AND l2.l_suppkey != l.l_suppkey)
            AND NOT EXISTS (
                SELECT 1 FROM {{lineitem}} l3
                WHERE l3.l_orderkey = l.l_orderkey AND l3.l_suppkey != l.l_suppkey
                    AND l3.l_receiptdate > l3.l_commitdate)
        GROUP BY s_name ORDER BY numwait DESC, s_name LIMIT 100""",
    22: f"""
        SELECT substring(c_phone, 1, 2) AS cntrycode, count(*) AS numcust,
            sum(c_acctbal) AS totacctbal
        FROM {{customer}} c
        WHERE {IN_COUNTRIES} AND c_custkey NOT IN (SELECT o_custkey FROM {{orders}})
            AND c_acctbal > (
                SELECT avg(c_acctbal) FROM {{customer}} WHERE c_acctbal > 0 AND {IN_COUNTRIES})
        GROUP BY cntrycode ORDER BY cntrycode""",
}
