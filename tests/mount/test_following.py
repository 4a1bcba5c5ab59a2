"""follow.csv and follow.jsonl, read by a real cat while their files grow and rotate."""

import gzip
import os
import random
import select
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from harness import PROGRAM, run, wait_until


class Reader:
    def __init__(self, *command):
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        self.pending = b""

    def receive(self, seconds):
        """False if nothing comes."""
        ready = select.select([self.process.stdout], [], [], seconds)[0]
        more = os.read(self.process.stdout.fileno(), 1 << 20) if ready else b""
        self.pending += more
        return bool(more)

    def lines(self, count):
        while self.pending.count(b"\n") < count:
            assert self.receive(20), (self.pending[-300:], self.process.poll() and self.failure())
        *lines, self.pending = self.pending.split(b"\n", count)
        return [line.decode() for line in lines]

    def expect(self, *lines):
        assert self.lines(len(lines)) == list(lines)

    def expect_nothing(self, seconds=0.15):
        assert not self.receive(seconds) and not self.pending, self.pending
        assert self.process.poll() is None, self.failure()

    def failure(self):
        assert self.process.wait(20) == 1
        return self.process.stderr.read().decode()

    def close(self):
        self.process.kill()
        self.process.communicate(timeout=20)


@pytest.fixture
def read(mount):
    readers = []

    def start(*command):
        readers.append(Reader(*command))
        return readers[-1]

    yield start
    for reader in readers:
        reader.close()


@pytest.fixture
def follow(read, data):
    """Without a mount, so that a failure's message is at hand."""
    return lambda query: read(PROGRAM, "query", data.path, query)


def append(file, text):
    with open(file, "a") as log:
        log.write(text)


def copy_and_truncate(log, name):
    shutil.copy(log, log.with_name(name))
    os.truncate(log, 0)


def test_rows_come_as_lines_are_finished(data, mount, read):
    log = data.write("logs/a.csv", "host,n\nweb,1\ndb,2\n")
    data.write("teams.csv", "host,team\nweb,shop\n")
    reader = read("cat", mount().root / "q/logs/leftjoin:teams.csv,host/n!=4/follow.csv")
    reader.expect("host,n,team", "web,1,shop", "db,2,")
    append(log, "web,3\nweb,4\nweb,5")
    reader.expect("web,3,shop")
    reader.expect_nothing()
    append(log, '6\n"two\n')
    reader.expect("web,56,shop")
    reader.expect_nothing()
    append(log, 'lines",7\n')
    reader.expect('"two', 'lines",7,')
    data.write("logs/new/deep/b.csv", "n,host\n8,web\n")
    reader.expect("web,8,shop")


def test_waiting_takes_no_processor(data, mount, read):
    data.write("a.csv", "n\n1\n")
    mounted = mount()
    read("cat", mounted.root / "q/a.csv/follow.csv").expect("n", "1")

    def switches():
        statuses = Path(f"/proc/{mounted.daemon.pid}/task").glob("*/status")
        return [
            line for each in statuses for line in each.read_text().split("\n") if "ctxt" in line
        ]

    def sleeps():
        before = switches()
        time.sleep(1.2)
        return switches() == before

    wait_until(sleeps)


@pytest.mark.parametrize("client", ["cat", "python"])
def test_an_interrupt_ends_it(data, mount, read, client):
    data.write("a.csv", "n\n1\n")
    mounted = mount()
    script = "import sys\nfor line in open(sys.argv[1]): print(line, end='', flush=True)"
    command = ["cat"] if client == "cat" else [sys.executable, "-c", script]
    reader = read("env", "--default-signal=INT", *command, mounted.root / "q/a.csv/follow.csv")
    reader.expect("n", "1")
    reader.expect_nothing()
    reader.process.send_signal(signal.SIGINT)
    assert reader.process.wait(10) == -signal.SIGINT
    descriptors = Path(f"/proc/{mounted.daemon.pid}/fd")
    wait_until(lambda: b"inotify" not in run("ls", "-l", descriptors, check=False).stdout)


def test_it_opens_by_name_and_ends_with_the_mount(data, mount, read):
    data.write("a.csv", "n\n1\n2\n")
    mounted = mount()
    folder = mounted.root / "q/a.csv/n>0"
    assert b"follow" not in run("ls", folder).stdout
    assert run("head", "-2", folder / "follow.csv").stdout == b"n\n1\n"
    assert run("stat", "-c%F", folder / "follow.csv").stdout == b"regular file\n"
    reader = read("cat", folder / "follow.jsonl")
    reader.expect('{"n":1}', '{"n":2}')
    mounted.daemon.terminate()
    assert mounted.daemon.wait(20) == 0 and reader.process.wait(20) == 1


FORMATS = {
    "csv": ("app.csv", "", "n,word\n", "{},some text\n"),
    "jsonl": ("app.jsonl", "", "", '{{"n":{},"word":"some text"}}\n'),
    "logfmt": ("app.log", "/read:format=logfmt", "", "word=some n={}\n"),
}


@pytest.mark.parametrize("source", ["file", "folder"])
@pytest.mark.parametrize("rotation", ["rename", "copytruncate"])
@pytest.mark.parametrize("kind", FORMATS)
def test_rotation_loses_and_repeats_nothing(data, follow, kind, rotation, source):
    name, settings, header, pattern = FORMATS[kind]
    chance, rotations = random.Random(f"{kind}{rotation}{source}"), 0
    log = data.write(f"logs/{name}", header + pattern.format(0))
    reader = follow(f"logs{f'/{name}' * (source == 'file')}{settings}/cols:n/follow.csv")
    reader.expect("n", "0")
    writer = os.open(log, os.O_WRONLY | os.O_APPEND)
    for number in range(1, 1500):
        line = pattern.format(number).encode()
        cut = chance.randrange(len(line))
        os.write(writer, line[:cut])
        rotates = chance.random() < 0.01
        if rotates:
            for older in range(rotations, 0, -1):
                os.rename(f"{log}.{older}", f"{log}.{older + 1}")
            rotations += 1
            if rotation == "rename":
                os.rename(log, f"{log}.1")
            else:
                copy_and_truncate(log, f"{name}.1")
        time.sleep(0.006 * (chance.random() < 0.04))
        os.write(writer, line[cut:])
        if rotates and rotation == "rename":
            os.close(writer)
            writer = os.open(log, os.O_WRONLY | os.O_APPEND | os.O_CREAT)
            os.write(writer, header.encode())
    os.close(writer)
    assert rotations > 5
    assert reader.lines(1499) == [str(number) for number in range(1, 1500)]
    reader.expect_nothing()


@pytest.mark.parametrize("copy", ["a.csv.1", "old-a.txt", "a-1.csv"])
def test_lines_that_only_the_copy_has_are_given(data, follow, copy):
    log = data.write("a.csv", "k,n\na,1\n")
    data.write("a.csv.1", "k,n\nolder,0\n")
    reader = follow("follow.csv")
    reader.expect("k,n", "a,1")
    for turn in range(2, 2 + 1 + (copy == "a.csv.1")):
        reader.process.send_signal(signal.SIGSTOP)
        append(log, f"b,{turn}\n")
        copy_and_truncate(log, copy)
        append(log, f"k,n\nc,{turn}\n")
        reader.process.send_signal(signal.SIGCONT)
        reader.expect(f"b,{turn}", f"c,{turn}")
    reader.expect_nothing()


def test_a_writer_that_keeps_its_offset_leaves_a_hole(data, follow):
    log = data.write("a.log", "")
    reader = follow("a.log/follow.csv")
    with open(log, "w", buffering=1) as writer:
        writer.write("first\n")
        reader.expect("line", "first")
        for turn in "123":
            copy_and_truncate(log, f"a.log.{turn}")
            writer.write(f"after {turn}\n")
            reader.expect(f"after {turn}")


def test_a_compressed_rotation_is_not_given_again(data, follow):
    log = data.write("a.log", "one\n")
    data.write("a.log.2.gz", gzip.compress(b"zero\n"))
    reader = follow("read:format=text/follow.csv")
    assert sorted(reader.lines(3)) == ["line", "one", "zero"]
    os.rename(data.path / "a.log.2.gz", data.path / "a.log.3.gz")
    append(log, "two\nno end")
    os.rename(log, f"{log}.1")
    run("gzip", f"{log}.1")
    data.write("a.log", "three\n")
    data.write("b.log.gz", gzip.compress(b"four\n"))
    reader.expect("two", "no end", "three", "four")
    reader.expect_nothing()


@pytest.mark.parametrize("source", ["a.log", "."])
@pytest.mark.parametrize("rotation", ["rename", "copytruncate"])
def test_rotations_are_compressed_before_they_are_seen(data, follow, rotation, source):
    log, expected = data.write("a.log", "first\n"), []
    reader = follow(f"{source}/read:format=text/follow.csv")
    reader.expect("line", "first")
    reader.process.send_signal(signal.SIGSTOP)
    for turn in range(3):
        append(log, f"line {turn}\n" + "half " * (rotation == "copytruncate"))
        expected.append(f"{'half ' * (rotation == 'copytruncate' and turn > 0)}line {turn}")
        if rotation == "rename":
            log.rename(f"{log}-{turn}")
        else:
            copy_and_truncate(log, f"a.log-{turn}")
        run("gzip", f"{log}-{turn}")
    append(log, "last\n")
    reader.process.send_signal(signal.SIGCONT)
    reader.expect(*expected, "half " * (rotation == "copytruncate") + "last")
    for packed in data.path.glob("*.gz"):
        packed.unlink()
    reader.expect_nothing()


def test_a_backup_is_not_given_when_its_original_goes(data, follow):
    log = data.write("a.csv", "n\n1\n")
    reader = follow("follow.csv")
    reader.expect("n", "1")
    shutil.copy(log, data.path / "a-backup.csv")
    append(log, "2\n")
    reader.expect("2")
    reader.expect_nothing()
    log.unlink()
    reader.expect_nothing()


def test_a_rotation_is_read_while_no_file_has_the_name(data, follow):
    log = data.write("a.log", "one\n")
    reader = follow("a.log/follow.csv")
    reader.expect("line", "one")
    reader.process.send_signal(signal.SIGSTOP)
    log.rename(f"{log}.2")
    data.write("a.log", "two\n").rename(f"{log}.1")
    reader.process.send_signal(signal.SIGCONT)
    reader.expect("two")


def test_a_longer_version_may_replace_a_file(data, follow):
    log = data.write("a.csv", "n\n1\n2")
    reader = follow("a.csv/follow.csv")
    reader.expect("n", "1")
    os.rename(data.write(".next", "n\n1\n22\n3\n"), log)
    reader.expect("22", "3")
    log.unlink()
    data.write("a.csv", "n\n1\n")
    reader.expect("1")


def overwrite(log, offset):
    with open(log, "r+") as file:
        file.seek(offset)
        file.write("7")


@pytest.mark.parametrize(
    "change, message",
    [
        (lambda log: os.truncate(log, 0), "truncated or rewritten, with no copy"),
        (lambda log: log.write_text("n\n" + "2\n" * 9000), "truncated or rewritten"),
        (lambda log: os.truncate(log, 3000), "was edited"),
        (lambda log: overwrite(log, 4000), "was edited"),
        (lambda log: (shutil.copy(log, f"{log}.bak"), overwrite(log, 2)), "was edited"),
        (lambda log: run("sed", "-i", "s/1/2/", log), "was replaced"),
    ],
)
def test_a_change_that_is_no_append_fails(data, follow, change, message):
    log = data.write("a.csv", "n\n" + "1\n" * 5000)
    reader = follow("a.csv/follow.csv")
    reader.lines(5001)
    change(log)
    assert message in reader.failure() and not reader.receive(0)


def test_a_failure_shows_in_error(data, mount, read):
    log, mounted = data.write("a.csv", "k,n\na,1\n"), mount()
    reader = read("cat", mounted.root / "q/a.csv/n>0/follow.csv")
    reader.expect("k,n", "a,1")
    append(log, "b,x\n")
    assert "Invalid argument" in reader.failure()
    assert mounted.cat("error").startswith('q/a.csv/n>0/follow.csv: a.csv:3: column "n" holds "x"')


def test_a_side_that_changes_fails(data, follow):
    log, side = data.write("a.csv", "k,n\na,1\n"), data.write("b.csv", "k,m\na,2\n")
    reader = follow("a.csv/join:b.csv,k/follow.csv")
    reader.expect("k,n,m", "a,1,2")
    append(side, "a,3\n")
    append(log, "a,4\n")
    assert "other side of a join has changed" in reader.failure()


def test_keys_may_come_and_go(data, follow):
    log = data.write("a.jsonl", '{"a":1,"b":2}\n')
    lines, table = follow("b>0/follow.jsonl"), follow("follow.csv")
    lines.expect('{"a":1,"b":2}')
    table.expect("a,b", "1,2")
    data.write("b.jsonl", '{"a":3}\n')
    table.expect("3,")
    append(log, '{"b":4,"c":5}\n')
    assert '"b":4,"c":5' in lines.lines(1)[0]
    assert "the columns have changed, to a, b, c; cols:" in table.failure()


def test_the_year_turns_in_a_later_file(data, follow):
    data.write("a.log", "Dec 31 23:59:59 h p: old\n")
    reader = follow("read:format=syslog,year=2026/cols:ts/follow.csv")
    reader.expect("ts", "2026-12-31T23:59:59Z")
    data.write("b.log", "Jan  1 00:00:01 h p: new\n")
    reader.expect("2027-01-01T00:00:01Z")


@pytest.mark.parametrize(
    "step", ["by:k", "sort:n", "head:1", "distinct:k", "set:p=prev(n)", "fulljoin:a.csv,k"]
)
def test_steps_that_need_other_rows_are_refused(data, mount, step):
    data.write("a.csv", "k,n\na,1\n")
    mounted = mount()
    assert "Invalid argument" in mounted.failure(f"q/a.csv/{step}/follow.csv")
    assert f"{step} cannot be followed, since it does not go row by row" in mounted.cat("error")


def test_other_refusals(data):
    data.write("a.csv", "k,n\ra,1\rb,2\r")
    assert "CR alone cannot be followed" in data.failure("a.csv/follow.csv")
    assert "a later line may change" in data.failure("a.csv/read:footer=1/follow.csv")
    run("tar", "cf", "t.tar", "a.csv", cwd=data.path)
    assert "no local file" in data.failure("t.tar/follow.csv")
    for number in range(1001):
        data.write(f"many/{number}.csv", "n\n1\n")
    assert "limit of 1,000 files" in data.failure("many/follow.csv")


def test_a_file_may_start_empty(data, follow):
    log = data.write("a.csv", "")
    reader = follow("a.csv/set:twice=n*2/follow.csv")
    for piece, lines in [
        ("k;", []),
        ("n\r", []),
        ("\n", ["k,n,twice"]),
        ("a;1,5\r\n", ['a,"1,5",3']),
    ]:
        append(log, piece)
        reader.expect(*lines)
        reader.expect_nothing(0.05)


def test_a_link_is_followed_through_its_target_s_rotation(data, follow, tmp_path):
    (tmp_path / "real").mkdir()
    target = tmp_path / "real/0.log"
    target.write_text("one\n")
    (data.path / "a.log").symlink_to(target)
    reader = follow("a.log/follow.csv")
    reader.expect("line", "one")
    target.rename(f"{target}.1")
    reader.expect_nothing()
    target.write_text("two\n")
    reader.expect("two")


def test_a_slow_reader_of_a_large_file_loses_nothing(data, mount, read):
    rows = [f"{n},{'x' * 50}" for n in range(200000)]
    log = data.write("a.csv", "n,pad\n" + "".join(f"{row}\n" for row in rows[:100000]))
    reader = read("cat", mount().root / "q/a.csv/follow.csv")
    reader.expect("n,pad")
    with open(log, "a") as writer:
        writer.writelines(f"{row}\n" for row in rows[100000:])
    for first in range(0, 200000, 1000):
        reader.expect(*rows[first : first + 1000])
