"""Ways to run the built program: as a command, and as a real mount."""

import csv
import io
import os
import subprocess
import time
from pathlib import Path

PROJECT = Path(__file__).resolve().parents[1]
PROGRAM = os.environ.get("SIFTFS", str(PROJECT / "build/siftfs"))
SANITIZED = b"__asan_init" in Path(PROGRAM).read_bytes()
TIMEOUT = 120
# Tiny tasks and blocks put a boundary inside nearly every record.
TINY_SPLITS = {"SIFTFS_TASK_BYTES": "97", "SIFTFS_BLOCK_BYTES": "64"}
# A mount that is never idle for long enough to build cached columns.
NO_COLUMN_BUILDS = {"SIFTFS_REST_MILLIS": "3600000"}

csv.field_size_limit(1 << 30)
# A sanitizer's report must not pass for an ordinary failure, whose status is 1.
os.environ.setdefault("ASAN_OPTIONS", "exitcode=99")
os.environ.setdefault("TSAN_OPTIONS", "halt_on_error=1")
os.environ.setdefault("UBSAN_OPTIONS", "exitcode=99:print_stacktrace=1")


def preloading(library):
    """The environment that loads one of tests/faults into the program."""
    file = Path(PROGRAM).parent / f"tests/faults/{library}.so"
    assert file.exists(), f"no {file}, and the loader would go on without it"
    return {
        "LD_PRELOAD": str(file),
        "ASAN_OPTIONS": os.environ["ASAN_OPTIONS"] + ":verify_asan_link_order=0:handle_abort=1",
    }


def public(path):
    """A path among the public test files beside the project. Skips the test if they are absent."""
    import pytest  # here, since the benchmarks use this module without it

    found = PROJECT.parent / "shared" / path
    if not found.exists():
        pytest.skip(f"no {found}")
    return found


def run(*command, env=None, check=True, **arguments):
    """Runs a program with a timeout, capturing its output as bytes."""
    arguments.setdefault("stdout", subprocess.PIPE)
    done = subprocess.run(
        [str(word) for word in command],
        env={**os.environ, **(env or {})},
        stderr=subprocess.PIPE,
        timeout=TIMEOUT,
        **arguments,
    )
    assert not check or done.returncode == 0, done.stderr.decode(errors="replace")
    return done


def parse_csv(text):
    return list(csv.reader(io.StringIO(text, newline="")))


def wait_until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.01)


class Folder:
    """An input folder, queried through `siftfs query`."""

    def __init__(self, path):
        self.path = Path(path)

    def write(self, name, content):
        """Writes a file dated a minute ago, so that it is not taken for one being written."""
        file = self.path / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content.encode() if isinstance(content, str) else content)
        os.utime(file, (time.time() - 60,) * 2)
        return file

    def attempt(self, query, options="", **arguments):
        return run(PROGRAM, "query", "-o", options, self.path, query, check=False, **arguments)

    def raw(self, query, **arguments):
        done = self.attempt(query, **arguments)
        assert done.returncode == 0, done.stderr.decode(errors="replace")
        return done.stdout

    def text(self, query, **arguments):
        return self.raw(query, **arguments).decode()

    def rows(self, query, **arguments):
        """The rows below the header, as lists of text."""
        return parse_csv(self.text(query, **arguments))[1:]

    def failure(self, query, **arguments):
        """The message of a query that must fail."""
        done = self.attempt(query, **arguments)
        assert done.returncode == 1, (done.returncode, done.stdout[:500], done.stderr)
        return done.stderr.decode()


class Mount:
    """A daemon in the foreground. Touch `root` only from child processes, which have timeouts."""

    def __init__(self, folders, root, state, options="", env=None, **arguments):
        self.root, self.state = Path(root), Path(state)
        self.root.mkdir(parents=True, exist_ok=True)
        self.daemon = subprocess.Popen(
            [PROGRAM, "-f", "-o", f"state={state},{options}", *map(str, folders), str(root)],
            env={**os.environ, **(env or {})},
            **arguments,
        )
        wait_until(lambda: self.is_mounted() or self.daemon.poll() is not None)
        assert self.daemon.poll() is None, "siftfs did not mount"

    def is_mounted(self):
        return f" {self.root} " in Path("/proc/self/mountinfo").read_text()

    def cat(self, path):
        return run("cat", self.root / path).stdout.decode()

    def failure(self, path):
        """What cat says of a file that must not be readable."""
        done = run("cat", self.root / path, check=False)
        assert done.returncode != 0
        return done.stderr.decode()

    def stats(self):
        return {name: int(value) for name, value in map(str.split, self.cat("stats").splitlines())}

    def answers_as_cold(self, data, query):
        """Checks the answer, or else the message, against `siftfs query`. False for a message."""
        cold, warm = data.attempt(query), run("cat", self.root / "q" / query, check=False)
        assert warm.returncode == cold.returncode, query
        if cold.returncode:
            message = self.cat(f"q/{query.rpartition('/')[0]}/error")
            assert f"siftfs: {message}" == cold.stderr.decode(), query
        else:
            assert warm.stdout == cold.stdout, query
        return not cold.returncode

    def await_columns(self):
        """Until those that earlier queries had to parse are cached."""
        wait_until(lambda: not self.stats()["column_builds_waiting"], TIMEOUT)

    def kill(self):
        self.daemon.kill()
        self.daemon.wait(TIMEOUT)
        run("fusermount3", "-uz", self.root, check=False)

    def close(self):
        """Unmounts, and checks that the daemon ends well."""
        if self.daemon.returncode is not None:
            return
        # Unmounting drops the closes that are still queued, whose handles would pass for leaks.
        if SANITIZED:
            run("timeout", "-sKILL", 5, "stat", "-f", self.root, check=False)
        run("fusermount3", "-uz", self.root, check=False)
        try:
            assert self.daemon.wait(30) == 0
        finally:
            self.daemon.kill()
