"""Times siftfs through a real mount."""

import os
import re
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from setting import Setting

TIMEOUT_SECONDS = 600


@dataclass(frozen=True)
class Timing:
    seconds: float
    megabytes: float


def peak_megabytes(process: int | str) -> float:
    found = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process}/status").read_text())
    assert found
    return int(found[1]) * 1024 / 1e6


def time_command(*command: object, output: IO[bytes] | int = subprocess.DEVNULL) -> float:
    """Wall time, with its start. The timeout is an alarm, as subprocess's own would poll."""
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    signal.alarm(TIMEOUT_SECONDS)
    start = time.perf_counter()
    subprocess.run([str(word) for word in command], stdout=output, check=True)
    signal.alarm(0)
    return time.perf_counter() - start


@dataclass(frozen=True)
class Mount:
    root: Path
    process: int

    def cat(self, query: str, output: Path) -> float:
        output.unlink(missing_ok=True)
        with output.open("wb") as stream:
            return time_command("cat", f"{self.root}/q/{query}", output=stream)

    def stat(self, name: str) -> int:
        lines = subprocess.check_output(["cat", self.root / "stats"], text=True, timeout=60)
        return int(dict(map(str.split, lines.splitlines()))[name])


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
                while not os.path.ismount(root):
                    if daemon.poll() is not None:
                        raise RuntimeError("siftfs did not mount")
                    time.sleep(0.01)
                yield Mount(root, daemon.pid)
            finally:
                daemon.terminate()


def time_cold(setting: Setting, query: str, output: Path, options: str = "") -> Timing:
    """The best time, and the worst peak memory, of several fresh mounts."""
    runs = []
    for _ in range(setting.repeats):
        with fresh_mount(setting, options) as mount:
            runs.append(Timing(mount.cat(query, output), peak_megabytes(mount.process)))
    return Timing(min(run.seconds for run in runs), max(run.megabytes for run in runs))
