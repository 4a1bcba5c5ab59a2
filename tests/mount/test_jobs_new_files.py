"""new = _file."""

import gzip
import os
import shutil
import threading
import time
from random import Random

import pyarrow as pa
import pytest
from arrow_tables import saved
from load_site import GrowingLogs

HEADER = "id,note\n"


def lines(*ids):
    return "".join(f"{id},row {id}\n" for id in ids)


def save(site, query="logs"):
    site.save(f"[load]\nquery = {query}\nnew = _file\ninto = dw/t\nmode = append\n")


def sent(site, **arguments):
    return [int(row[0]) for row in site.sent(**arguments)]


@pytest.fixture
def site(loader):
    """It has loaded the rows 1 and 2 of logs/app.csv."""
    loader.logs = loader.write("logs/app.csv", HEADER + lines(1, 2)).parent
    save(loader)
    assert sent(loader) == [1, 2]
    return loader


def compress(path):
    path.with_name(f"{path.name}.gz").write_bytes(gzip.compress(path.read_bytes()))


def test_new_files_and_new_lines(site):
    assert sent(site) == []
    site.append("logs/app.csv", lines(3))
    site.write("logs/day=1/more.jsonl", '{"id":4,"note":"x"}\n')
    site.write("logs/table.parquet", saved(pa.table({"id": [5]})))
    site.write("logs/packed.csv.gz", gzip.compress((HEADER + lines(6)).encode()))
    site.write("logs/empty.csv", "")
    save(site, "logs/cols:id,note")
    assert sorted(sent(site)) == [3, 4, 5, 6]
    site.append("logs/day=1/more.jsonl", '{"id":7}\n')
    site.append("logs/empty.csv", HEADER + lines(8))
    with (site.logs / "packed.csv.gz").open("ab") as file:
        file.write(gzip.compress(lines(9).encode()))
    assert sent(site) == [7, 8, 9] and sent(site) == []


def test_a_folder_may_start_empty(loader):
    (loader.path / "logs").mkdir()
    save(loader)
    loader.start()
    loader.write("logs/app.csv.1", HEADER + lines(1))
    loader.write("logs/app.csv", HEADER + lines(2))
    assert sent(loader) == [1, 2]


def test_rotated_files_that_are_older_than_the_job_are_none_of_its_source(loader):
    old = loader.write("logs/app.csv.1", HEADER + lines(1))
    loader.write("logs/app.csv", HEADER + lines(2))
    save(loader)
    assert sent(loader) == [2]
    compress(old)
    old.unlink()
    loader.write("logs/app.csv.1.sha256", "abc\n")
    assert sent(loader) == []


@pytest.mark.parametrize("query", ["logs", "logs/app.csv", "logs/read:format=csv"])
@pytest.mark.parametrize("is_compressed", [False, True])
@pytest.mark.parametrize("way", ["rename", "copytruncate", "copytruncate with no header"])
def test_rotation(site, way, is_compressed, query):
    save(site, query)
    live, expected = site.logs / "app.csv", []

    def rotate():
        for number in range(3, 0, -1):
            for old in site.logs.glob(f"app.csv.{number}*"):
                old.rename(old.with_name(old.name.replace(str(number), str(number + 1))))
        (shutil.move if way == "rename" else shutil.copy)(live, site.logs / "app.csv.1")
        live.write_text("" if "no header" in way else HEADER)
        if is_compressed:
            compress(site.logs / "app.csv.1")
            (site.logs / "app.csv.1").unlink()

    for id in range(3, 13):
        site.append("logs/app.csv", lines(id))
        expected.append(id)
        if id in (3, 5, 6, 9):
            rotate()
        if id not in (3, 5):
            assert sent(site) == expected
            expected = []


def test_a_source_that_is_one_file_may_be_gone_after_its_rotation(site):
    save(site, "logs/app.csv")
    site.append("logs/app.csv", lines(3))
    (site.logs / "app.csv").rename(site.logs / "app.csv.1")
    assert sent(site) == [3] and sent(site) == [] and sent(site) == []
    site.write("logs/app.csv", HEADER + lines(4))
    assert sent(site) == [4]
    save(site, "logs/apq.csv")
    assert "no input q/logs/apq.csv" in site.refusal()


def test_a_copy_that_is_being_made_adds_nothing(site):
    live, copy = site.logs / "app.csv", site.logs / "app.csv.1"
    site.append("logs/app.csv", lines(3))
    copy.write_bytes(live.read_bytes()[:-3])
    assert sent(site) == [3]
    shutil.copy(live, copy)
    site.append("logs/app.csv", lines(4))
    assert sent(site) == [4]
    live.write_text(HEADER + lines(5))
    site.write("logs/app.csv.1.gz", gzip.compress(copy.read_bytes())[:-12])
    assert sent(site) == [5]
    compress(copy)
    assert sent(site) == []
    copy.unlink()
    assert sent(site) == []


def test_a_line_that_a_truncation_cuts_is_put_together(site):
    site.append("logs/app.csv", "3,ro")
    shutil.copy(site.logs / "app.csv", site.logs / "app.csv.1")
    os.truncate(site.logs / "app.csv", 0)
    assert site.sent() == []
    site.append("logs/app.csv", "w 3\n")
    assert site.sent() == [["3", "row 3"]]
    site.leave_alone("logs/app.csv.1")
    assert site.sent() == []


def test_a_file_is_known_by_its_content(site):
    live = site.logs / "app.csv"
    site.write("logs/longer.tmp", HEADER + lines(1, 2, 3)).rename(live)
    assert sent(site) == [3]
    site.write("logs/2026/archive.csv", live.read_text() + lines(4))
    live.unlink()
    assert sent(site) == [4]
    (site.logs / "2026").rename(site.folder / "away")
    assert sent(site) == []
    (site.folder / "away").rename(site.logs / "2026")
    assert sent(site) == []
    shutil.copy(site.logs / "2026/archive.csv", site.logs / "twin.csv")
    assert sent(site) == [1, 2, 3, 4]


EDITS = {
    "a byte in the middle": lambda text: text.replace("row 150000\n", "row 15000x\n"),
    "that, and a new line": lambda text: text.replace("row 150000\n", "row 15000x\n") + lines(0),
    "the first row": lambda text: text.replace("row 1\n", "row x\n"),
    "cut short": lambda text: text[: len(text) // 2],
    "emptied": lambda text: "",
}


@pytest.mark.parametrize("is_replaced", [False, True])
@pytest.mark.parametrize("edit", EDITS)
def test_a_change_to_written_bytes_fails_and_names_the_file(loader, edit, is_replaced):
    text = HEADER + lines(*range(1, 300_000))
    live = loader.write("logs/app.csv", text)
    save(loader, "logs/id<3")
    loader.start()
    loader.write("logs/new.tmp" if is_replaced else "logs/app.csv", EDITS[edit](text)).rename(live)
    assert "logs/app.csv has changed" in loader.refusal()
    loader.write("logs/app.csv", text + lines(-1))
    assert sent(loader) == [-1]


def test_append_only_trusts_the_middle_of_a_file_that_grew(loader):
    text = HEADER + lines(*range(1, 300_000))
    loader.write("logs/app.csv", text)
    save(loader, "logs/id<3")
    loader.start()
    loader.write("logs/app.csv", EDITS["that, and a new line"](text))
    assert sent(loader, options="append_only") == [0]


def test_a_changed_file_is_new_after_a_run_without_it(site):
    site.write("logs/app.csv", HEADER + lines(7)).rename(site.folder / "away")
    site.start()
    (site.folder / "away").rename(site.logs / "app.csv")
    assert sent(site) == [7]


def test_a_table_that_cannot_grow_must_stay_as_it_is(site):
    site.write("logs/page.json", '[{"id":3}]')
    assert sent(site) == [3]
    site.write("logs/page.json", '[{"id":3},{"id":4}]')
    assert "logs/page.json has changed" in site.refusal()


def test_a_growing_files_last_line_waits_for_its_end(site):
    site.append("logs/app.csv", lines(3) + "4,ro")
    site.leave_alone("logs/app.csv")
    assert sent(site) == [3] and sent(site) == []
    site.append("logs/app.csv", 'w 4\r\n5,"two\n')
    assert site.sent() == [["4", "row 4"]]
    site.append("logs/app.csv", 'lines"\n')
    assert site.sent() == [["5", "two\nlines"]]


def test_a_new_files_last_line_counts_once_the_file_is_left_alone(site):
    path = site.logs / "drop.csv"
    with path.open("w") as writer:
        writer.write(HEADER + "3,row 3\n4,row 4")
        writer.flush()
        site.leave_alone("logs/drop.csv")
        assert sent(site) == [3]
    path.touch()
    assert sent(site) == []
    site.leave_alone("logs/drop.csv")
    assert sent(site) == [4]
    site.append("logs/drop.csv", "\r\n" + lines(5))
    assert sent(site) == [5]
    site.write("logs/other.csv", HEADER + "6,row")
    assert sent(site) == [6]
    site.append("logs/other.csv", " 6\n")
    assert "logs/other.csv: its last line had no end" in site.refusal()


def test_a_bad_line_is_named_and_holds_nothing_back_once_mended(site):
    site.append("logs/app.csv", lines(3) + "4,too,many\n")
    assert "logs/app.csv:5:" in site.refusal()
    site.write("logs/app.csv", HEADER + lines(1, 2, 3, 4))
    assert sent(site) == [3, 4]


@pytest.mark.parametrize("encoding", ["latin1", "utf-16"])
def test_other_encodings_and_text(loader, encoding):
    save(loader, f"app.log/read:encoding={encoding}/match:(?<id>\\d+) (?<note>.*)/set:f=_file")
    for id in (1, 2):
        loader.write("app.log", "".join(f"{n} é\n" for n in range(1, id + 1)).encode(encoding))
        assert loader.sent() == [[str(id), "é", "app.log"]]


@pytest.mark.parametrize("command", ["map = cut -f1", "pipe = cat"])
def test_commands_get_only_the_new_rows(loader, command):
    loader.save(f"[load]\nquery = t.csv\n{command}\nnew = _file\ninto = dw/t\nmode = append\n")
    loader.write("t.csv", HEADER)
    for id in (1, 2):
        loader.append("t.csv", lines(id))
        assert sent(loader) == [id] and sent(loader) == []


def test_runs_beside_a_writer_that_rotates(loader):
    logs, random, stop = GrowingLogs(loader), Random(1), threading.Event()
    save(loader)
    loader.start()

    def write():
        while not stop.is_set():
            logs.grow(random)
            time.sleep(random.random() * 0.03)
        logs.finish_line()

    (writer := threading.Thread(target=write)).start()
    try:
        for _ in range(int(os.environ.get("SIFTFS_RACES", 40))):
            loader.start()
    finally:
        stop.set()
        writer.join()
    loader.start()
    assert loader.ids("dw/t") == list(range(1, logs.count + 1))
