"""How soon follow.csv shows a line that is appended to a large file, and what waiting costs."""

import shutil
import statistics
import subprocess
import time
from dataclasses import replace
from pathlib import Path

import answers
from measure import fresh_mount
from setting import Setting

LINES, IDLE_SECONDS = 200, 5


def processor_nanos(process: int) -> int:
    threads = Path(f"/proc/{process}/task").glob("*/schedstat")
    return sum(int(thread.read_text().split()[0]) for thread in threads)


def run(setting: Setting) -> None:
    own = replace(setting, folder=setting.folder / "following")
    own.data.mkdir(parents=True, exist_ok=True)
    log, delays = shutil.copyfile(setting.data / "main.csv", own.data / "log.csv"), []
    with fresh_mount(own) as mount, log.open("a", buffering=1) as writer:
        path = mount.root / "q/log.csv/host=probe/cols:mem/follow.csv"
        reader = subprocess.Popen(["timeout", "120", "cat", path], stdout=subprocess.PIPE)
        try:
            assert reader.stdout and reader.stdout.readline() == b"mem\n"
            time.sleep(1)
            for number in range(LINES):
                start = time.perf_counter()
                writer.write(f"2026-01-01T00:00:00,probe,10.0.0.1,1.5,{number},7,ok,text\n")
                answers.require(reader.stdout.readline() == b"%d\n" % number, "follow.csv")
                delays.append(time.perf_counter() - start)
                time.sleep(number % 20 / 1000)
            time.sleep(1)
            before = processor_nanos(mount.process)
            time.sleep(IDLE_SECONDS)
            idle = processor_nanos(mount.process) - before
        finally:
            reader.terminate()
            reader.communicate()
    shutil.rmtree(own.folder)
    print(
        f"follow.csv: median {statistics.median(delays) * 1e3:.1f} ms, worst of {LINES} "
        f"{max(delays) * 1e3:.1f} ms; {idle / 1e6:.2f} ms of CPU in {IDLE_SECONDS} s of waiting"
    )
