"""Times siftfs through a real mount."""

import os
import re
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

TIMEOUT_SECONDS = 600


@dataclass(frozen=True)
class Timing:
    seconds: float
    megabytes: float


def peak_megabytes(process: int | str) -> float:
    found = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process}/status").read_text())
    assert found
    return int(found[1]) * 1024 / 1e6


@dataclass(frozen=True)
class Mount:
    root: Path
    process: int

    def cat(self, query: str, output: Path) -> float:
        """Wall time, including the start of cat."""
        output.unlink(missing_ok=True)
        with output.open("wb") as stream:
            start = time.perf_counter()
            command = ["timeout", str(TIMEOUT_SECONDS), "cat", f"{self.root}/q/{query}"]
            subprocess.run(command, stdout=stream, check=True)
            return time.perf_counter() - start


@contextmanager
def fresh_mount(program: Path, data: Path, options: str) -> Iterator[Mount]:
    """A new daemon with an empty cache, on the same disk as the data."""
    with tempfile.TemporaryDirectory(dir=data.parent) as scratch:
        root = Path(scratch, "mount")
        root.mkdir()
        command = [
            str(program),
            "-f",
            "-o",
            f"state={scratch}/state,{options}",
            str(data),
            str(root),
        ]
        with subprocess.Popen(command) as daemon:
            try:
                while not os.path.ismount(root):
                    if daemon.poll() is not None:
                        raise RuntimeError("siftfs did not mount")
                    time.sleep(0.01)
                yield Mount(root, daemon.pid)
            finally:
                daemon.terminate()


def time_cold(
    program: Path, data: Path, query: str, output: Path, options: str, repeats: int
) -> Timing:
    """The best time, and the worst peak memory, of several fresh mounts."""
    runs = []
    for _ in range(repeats):
        with fresh_mount(program, data, options) as mount:
            runs.append(Timing(mount.cat(query, output), peak_megabytes(mount.process)))
    return Timing(min(run.seconds for run in runs), max(run.megabytes for run in runs))
