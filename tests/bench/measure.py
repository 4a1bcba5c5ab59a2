"""Times siftfs through a real mount."""

import os
import re
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from setting import Setting

TIMEOUT_SECONDS = 600


class Failure(Exception):
    """A run that gave no answer, or a wrong one."""


@dataclass(frozen=True)
class Timing:
    seconds: float
    megabytes: float


def peak_megabytes(process: int | str) -> float:
    found = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process}/status").read_text())
    assert found
    return int(found[1]) * 1024 / 1e6


def time_out(*_: object) -> None:
    raise Failure(f"no answer in {TIMEOUT_SECONDS} s")


def time_command(*command: object, output: IO[bytes] | int = subprocess.DEVNULL) -> float:
    """Wall time, with its start. The timeout is an alarm, as subprocess's own would poll."""
    signal.signal(signal.SIGALRM, time_out)
    signal.alarm(TIMEOUT_SECONDS)
    start = time.perf_counter()
    try:
        subprocess.run([str(word) for word in command], stdout=output, check=True)
    finally:
        signal.alarm(0)
    return time.perf_counter() - start


@dataclass(frozen=True)
class Mount:
    root: Path
    process: int

    def cat(self, query: str, output: Path) -> float:
        output.unlink(missing_ok=True)
        with output.open("wb") as stream:
            try:
                return time_command("cat", f"{self.root}/q/{query}", output=stream)
            except subprocess.CalledProcessError:
                command = ["cat", f"{self.root}/q/{query.rpartition('/')[0]}/error"]
                why = subprocess.run(command, capture_output=True, text=True, timeout=60)
                raise Failure(why.stdout.strip() or "the read failed") from None

    def stat(self, name: str) -> int:
        lines = subprocess.check_output(["cat", self.root / "stats"], text=True, timeout=60)
        return int(dict(map(str.split, lines.splitlines()))[name])


def stop(daemon: subprocess.Popen[bytes], root: Path) -> None:
    """A daemon that crashed or hangs leaves its mount behind."""
    daemon.terminate()
    try:
        daemon.wait(20)
    except subprocess.TimeoutExpired:
        daemon.kill()
    if daemon.wait():
        subprocess.run(["fusermount3", "-uzq", root], timeout=60)


@contextmanager
def fresh_mount(setting: Setting, options: str = "") -> Iterator[Mount]:
    """A new daemon with an empty cache, on the same disk as the data."""
    with tempfile.TemporaryDirectory(dir=setting.folder) as scratch:
        root = Path(scratch, "mount")
        root.mkdir()
        options = f"state={scratch}/state,{setting.options},{options}"
        command = [str(setting.program), "-f", "-o", options, str(setting.data), str(root)]
        with subprocess.Popen(command) as daemon:
            try:
                deadline = time.monotonic() + 60
                while not os.path.ismount(root):
                    if daemon.poll() is not None or time.monotonic() > deadline:
                        raise RuntimeError("siftfs did not mount")
                    time.sleep(0.01)
                yield Mount(root, daemon.pid)
            finally:
                stop(daemon, root)


def time_cold(
    setting: Setting,
    query: str,
    output: Path,
    options: str = "",
    check: Callable[[Path], None] = lambda _: None,
) -> Timing:
    """
    The best time, and the worst peak memory, of several fresh mounts. As with a peer, the runs
    follow one another at once, and their answers are checked afterwards.
    """
    runs = []
    earlier = [output.with_name(f"{n}-{output.name}") for n in range(1, setting.repeats)]
    for each in [*earlier, output]:
        with fresh_mount(setting, options) as mount:
            runs.append(Timing(mount.cat(query, each), peak_megabytes(mount.process)))
    for each in earlier:
        check(each)
        each.unlink()
    check(output)
    return Timing(min(run.seconds for run in runs), max(run.megabytes for run in runs))
