"""Makes 0.1.0.tar.gz: the inputs, state and destinations of two jobs, as an old program left them.

SIFTFS=OLD_PROGRAM PYTHONPATH=tests python tests/old_state/make.py

The one that is kept here was made by commit 0309c38. A later format gets an archive of its own.
"""

import tarfile
import tempfile
from pathlib import Path

from harness import TIMEOUT, Folder, Mount, run
from job_harness import Job

INPUTS = {
    "cpu.csv": "host,cpu,day,at\n"
    "web-1,70.50,2026-01-05,2026-01-05T10:00:00.25\n"
    "web-2,,2026-01-06,2026-01-06T11:30:00\n"
    "web-1,7,2026-01-07,2026-01-07T00:00:01\n",
    "markers.csv": "host,cpu\nweb-1,70\nweb-2,NA\nweb-3,5\n",
    "de.csv": "price;day\n1,50;31.01.2026\n2,25;01.02.2026\n",
    "events.jsonl": '{"id":"042","n":1.5,"ok":true,"tags":["a",{"b":1}]}\n'
    '{"id":7,"n":123456789012345678901234.5,"ok":null,"tags":[]}\n'
    '{"id":"x","n":1e-3,"ok":false}\n',
    "many.csv": "n,word\n" + "".join(f"{n},w{n % 7}\n" for n in range(2500)),
    "days/a.csv": "n\n1\n",
    "days/b.csv": "n\n2\n",
}
QUERIES = {
    "typed": "cpu.csv/set:n=num(cpu),d=date(day),t=time(at)",
    "german": "de.csv",
    "events": "events.jsonl",
    "many": "many.csv",
}
# A copy of the archive gives the inputs new identities, so only a stage that reads another stays
# current.
FINISHED = "".join(
    f"[{name}]\nquery = {query}\n[{name}_copy]\nquery = @{name}\n"
    for name, query in QUERIES.items()
) + "".join(
    f"[{name}]\n{keys}\nmode = append\n"
    for name, keys in {
        "append": "query = @typed\ninto = dest/log.csv",
        "markers": "query = markers.csv\ninto = dest/markers.csv",
        "parts": "query = cpu.csv\neach = host\ninto = dest/{name}.csv",
        "files": "query = days\neach = _file\ninto = dest/days.csv",
        "lines": "query = cpu.csv\nmap = cut -f1,2\ninto = dest/lines.csv",
        "table": "query = events.jsonl/cols:id,ok\ninto = db/events",
    }.items()
)
CRASHED = "[append]\nquery = markers.csv\ninto = dest/crashed.csv\nmode = append\n"
SOURCES = "[dest]\nurl = file:dest\nwritable = yes\n[db]\nurl = sqlite:db.sqlite\nwritable = yes\n"
CRASH_AFTER_COMMIT = b"""
#include <signal.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>
int renameat2(int from_folder, const char *from, int to_folder, const char *to, unsigned flags)
{
    int status = syscall(SYS_renameat2, from_folder, from, to_folder, to, flags);
    return strcmp(to, "crashed.csv") ? status : kill(getpid(), SIGKILL);
}
"""


def run_jobs(top):
    run("cc", "-shared", "-fPIC", "-xc", "-o", top / "crash.so", "-", input=CRASH_AFTER_COMMIT)
    option, env = f"sources={top}/sources.ini", {"LD_PRELOAD": str(top / "crash.so")}
    mount = Mount([top / "data"], top / "mount", top / "state", option, env)
    try:
        Job(mount, FINISHED, "finished").succeed()
        for name in QUERIES:
            rows = mount.cat(f"q/@finished.{name}_copy/out.jsonl")
            (top / "expected" / f"{name}.jsonl").write_text(rows)
        Job(mount, CRASHED, "crashed").tell("start")
        mount.daemon.wait(TIMEOUT)
    finally:
        mount.kill()


def anonymous(member):
    member.uid, member.gid, member.uname, member.gname = 0, 0, "", ""
    return member


def main():
    with tempfile.TemporaryDirectory() as folder:
        top = Path(folder)
        for name, content in INPUTS.items():
            Folder(top / "data").write(name, content)
        (top / "dest").mkdir()
        (top / "expected").mkdir()
        (top / "sources.ini").write_text(SOURCES)
        run_jobs(top)
        with tarfile.open(Path(__file__).with_name("0.1.0.tar.gz"), "w:gz") as archive:
            for name in ["data", "dest", "db.sqlite", "expected", "sources.ini", "state/jobs"]:
                archive.add(top / name, name, filter=anonymous)


if __name__ == "__main__":
    main()
