"""A job that is run again and again by `siftfs run`, and a source that grows between its runs."""

import gzip
import os
import re
import signal
import sqlite3
import textwrap
import time
from contextlib import closing

from harness import PROGRAM, parse_csv, preloading, run
from site_with_sources import Site

LOCAL_SOURCES = """
[shop]
url = sqlite:shop.db
writable = yes
[dw]
url = sqlite:dw.db
writable = yes
[lake]
url = file:lake
writable = yes
"""


class LoadSite(Site):
    """Its sources are the databases `shop` and `dw`, the folder `lake`, and any more given."""

    def __init__(self, folder, more_sources=""):
        super().__init__(folder, LOCAL_SOURCES + more_sources)
        self.lake = folder / "lake"
        self.lake.mkdir()

    def sql(self, script, database="shop"):
        with closing(sqlite3.connect(self.folder / f"{database}.db")) as connection:
            connection.executescript(script)

    def save(self, text, name="job"):
        (self.folder / name).mkdir(exist_ok=True)
        (self.folder / name / "job").write_text(textwrap.dedent(text).lstrip("\n"))

    def start(self, *words, name="job", options="", check=True, **arguments):
        """Runs the job with the state that its earlier runs left."""
        options = f"{self.option},state={self.folder}/state,{options}"
        places = [self.path, self.folder / name / "job", self.folder / name / "out"]
        return run(PROGRAM, "run", "-o", options, *places, *words, check=check, **arguments)

    def refusal(self, *words, **arguments):
        done = self.start(*words, check=False, **arguments)
        assert done.returncode == 1, done.stderr.decode()
        return done.stderr.decode()

    def sent(self, *words, **arguments):
        """Runs the job, and returns the rows of its stage `load`."""
        self.start(*words, **arguments)
        return parse_csv((self.folder / "job/out/load.csv").read_text())[1:]

    def crash(self, call, *words):
        """Kills a run at that call. If it makes fewer, returns how many; otherwise None."""
        done = self.start(*words, check=False, env={**preloading("crash"), "CRASH_AT": str(call)})
        if done.returncode == -signal.SIGKILL:
            return None
        assert done.returncode == 0, done.stderr.decode()
        return int(re.search(rb"calls: (\d+)", done.stderr)[1])

    def append(self, name, text):
        with (self.path / name).open("a", newline="") as file:
            file.write(text)

    def leave_alone(self, name):
        os.utime(self.path / name, (time.time() - 60,) * 2)

    def ids(self, source):
        """Those of a destination, which may not be there yet."""
        done = self.attempt(f"{source}/cols:id/out.csv")
        if done.returncode:
            assert re.search(rb"no input or step|no data file", done.stderr), done.stderr
        return sorted(int(id) for (id,) in parse_csv(done.stdout.decode())[1:])


class GrowingTable:
    """Rows come in order of `tick`, which several share, and also late with the greatest."""

    query, new = "shop/events", "tick"

    def __init__(self, site, sql=None, source="shop"):
        self.sql, self.count, self.tick = sql or site.sql, 0, 0
        self.query = f"{source}/events"
        self.sql("CREATE TABLE events (id INTEGER PRIMARY KEY, tick INTEGER, day INTEGER)")

    def finish_line(self):
        """A table has no half rows."""

    def grow(self, random):
        rows = []
        for _ in range(random.randint(1, 12)):
            self.count += 1
            self.tick += random.random() < 0.3
            rows.append(f"({self.count}, {self.tick}, {random.randrange(3)})")
        self.sql(f"INSERT INTO events VALUES {','.join(rows)}")


class GrowingLogs:
    """Files arrive, grow by parts of lines, and are rotated in each of logrotate's ways."""

    query, new = "logs", "_file"
    HEADER = "id,tick,day\n"

    def __init__(self, site):
        self.folder, self.count, self.rest, self.rotations = site.path / "logs", 0, "", 0
        self.folder.mkdir()
        self.live = self.folder / "app.csv"
        self.live.write_text(self.HEADER)

    def lines(self, random):
        first = self.count + 1
        self.count += random.randint(1, 12)
        return "".join(f"{id},0,{random.randrange(3)}\n" for id in range(first, self.count + 1))

    def finish_line(self):
        with self.live.open("a") as file:
            file.write(self.rest)
        self.rest = ""

    def rotate(self, random):
        self.finish_line()
        self.rotations += 1
        rotated = self.folder / f"app.csv.{self.rotations}"
        if random.random() < 0.5:
            self.live.rename(rotated)
        else:
            rotated.write_bytes(self.live.read_bytes())
        self.live.write_text(self.HEADER)
        if random.random() < 0.5:
            rotated.with_name(f"{rotated.name}.gz").write_bytes(gzip.compress(rotated.read_bytes()))
            rotated.unlink()

    def grow(self, random):
        if random.random() < 0.2:
            (self.folder / f"drop{self.count}.csv").write_text(self.HEADER + self.lines(random))
        if random.random() < 0.3:
            self.rotate(random)
        text = self.rest + self.lines(random)
        cut = len(text) - random.choice([0, 0, 1, 3])
        self.rest = text[:cut]
        self.finish_line()
        self.rest = text[cut:]


def check_crashes(site, source, destination, keys, random, kills):
    """Every row arrives once, and at no moment does a reader see a row twice or half a write."""
    site.save(
        f"[load]\nquery = {source.query}\nnew = {source.new}\ninto = {destination}\n"
        f"mode = append\n{keys}"
    )
    source.grow(random)
    calls, before, counts = site.crash(0), site.ids(destination), {source.count}
    while kills:
        source.grow(random)
        counts.add(source.count)
        made = site.crash(random.randint(1, calls))
        kills -= made is None
        calls = max(calls, made or 0)
        # Only a writer can roll that back, which is left to the next run.
        if (site.folder / "dw.db-journal").exists():
            continue
        now = site.ids(destination)
        assert len(now) == len(set(now)) and set(before) <= set(now)
        # A write takes all that there was, but for a line that has no end yet.
        assert len(now) in counts or len(now) + 1 in counts
        before = now
    source.finish_line()
    site.start()
    assert site.ids(destination) == list(range(1, source.count + 1))
