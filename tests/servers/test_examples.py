"""The jobs in docs/examples that move data between servers, as they are but for the ports."""

import csv

import pytest
from examples import EXAMPLES, copy_example
from harness import PROGRAM, run

pytestmark = pytest.mark.xdist_group("hadoop")


def run_example(name, folder, inputs, ports, **password_files):
    home = copy_example(name, folder, ports, **password_files)
    run(PROGRAM, "run", "-o", "sources=sources.ini", inputs, "job", folder / "out", cwd=home)


def test_employees(tmp_path, data, mariadb, hdfs, hbase):
    mariadb.sql("DROP TABLE IF EXISTS emp;" + (EXAMPLES / "employees/tables.sql").read_text())
    ports = {3306: mariadb, 9870: hdfs, 8080: hbase}
    run_example("employees", tmp_path, data.path, ports, mysql=mariadb.password_file)
    second = "second, née deuxième"
    expected = f'empid,name,dept\n1,first,sales\n2,"{second}",test\n3,third,\n'
    assert hdfs.read("hr/emp.csv").decode() == expected
    assert mariadb.sql("SELECT * FROM emp_by_dept ORDER BY empid") == [
        ["sales", "first", "1"],
        ["test", second, "2"],
        ["NULL", "third", "3"],
    ]
    assert hbase.rows("emp") == {
        b"1": {b"official_info:name": b"first", b"official_info:dept": b"sales"},
        b"2": {b"official_info:name": second.encode(), b"official_info:dept": b"test"},
        b"3": {b"official_info:name": b"third"},
    }


def test_dumps_to_hbase(tmp_path, hbase):
    run_example("dumps-to-hbase", tmp_path, "dumps", {8080: hbase})
    one = {b"customer:name": b"Shop one, Ltd", b"customer:country": b"NA"}
    two = {b"customer:name": b"Shop two"}
    day, total, note = b"order:day", b"order:total", b"order:note"
    assert hbase.rows("orders") == {
        b"1-101": {**one, day: b"2026-01-05", total: b"19.90", note: b"two\nlines"},
        b"1-103": {**one, day: b"2026-02-01", total: b"5.25", note: b""},
        b"2-102": {**two, day: b"2026-01-20", total: b"250.00"},
    }


def test_dumps_are_as_postgresql_writes_them(postgres):
    for dump in (EXAMPLES / "dumps-to-hbase/dumps/orders").iterdir():
        script = f"""SET timezone = 'UTC';
            CREATE TEMP TABLE o (
                id int, customer_id int, placed timestamptz, total numeric, note text);
            \\copy o from '{dump}' csv header
            COPY o TO STDOUT csv header"""
        assert postgres.attempt(script).stdout == dump.read_bytes()


def test_hdfs_to_postgresql(tmp_path, data, hdfs, postgres):
    expected = []
    for file in sorted((EXAMPLES / "data/logs").glob("*/cpu.csv")):
        hdfs.write(f"metrics/logs/{file.parent.name}/cpu.csv", file.read_bytes())
        readings = csv.DictReader(file.read_text().splitlines())
        expected += [(r["host"], float(r["cpu"])) for r in readings if is_busy(r["cpu"])]
    ports = {9870: hdfs, 5432: postgres}
    run_example("hdfs-to-postgresql", tmp_path, data.path, ports, postgresql=postgres.password_file)
    loaded = postgres.sql("SELECT host, cpu FROM busy_hosts")
    assert expected and sorted((host, float(cpu)) for host, cpu in loaded) == sorted(expected)


def is_busy(cpu):
    return cpu.replace(".", "").isdigit() and float(cpu) > 50
