"""A job in a mount, and one run by `siftfs run`."""

import csv
import io
import json
import textwrap
from pathlib import Path

from harness import PROGRAM, run, wait_until


class Job:
    def __init__(self, mount, text=None, name="j", files=None):
        self.mount, self.name = mount, name
        if text is not None:
            run("mkdir", self.path)
            self.save(text)
        for file, content in (files or {}).items():
            self.save(content, file)

    @property
    def path(self):
        return self.mount.root / "jobs" / self.name

    def save(self, text, name="job"):
        run("tee", self.path / name, input=textwrap.dedent(text).lstrip("\n").encode())

    def read(self, name):
        return run("cat", self.path / name).stdout.decode()

    def failure(self, name):
        return self.mount.failure(f"jobs/{self.name}/{name}")

    def tell(self, word):
        """Whether ctl takes the word."""
        done = run("sh", "-c", 'echo "$0" > "$1"', word, self.path / "ctl", check=False)
        return done.returncode == 0

    def refusal(self, word="start"):
        assert not self.tell(word)
        return self.read("error")

    def start(self, word="start"):
        assert self.tell(word), self.read("error")

    def succeed(self, word="start"):
        """Runs the job, and returns the names of the stages that did their work."""
        self.start(word)
        assert run("cat", self.path / "wait", check=False).stdout == b"succeeded\n", self.read(
            "log"
        )
        stages = self.stages().values()
        return {s["name"] for s in stages if s["state"] == "succeeded" and not s["reused"]}

    def fail(self, word="start"):
        """Runs the job, and returns its error."""
        self.start(word)
        assert "Input/output error" in self.failure("wait")
        return self.read("error")

    def status(self):
        return json.loads(self.read("status.json"))

    def stages(self):
        return {stage["name"]: stage for stage in self.status()["stages"]}

    def states(self):
        return {name: stage["state"] for name, stage in self.stages().items()}

    def runs(self):
        return list(csv.DictReader(io.StringIO(self.read("runs.csv"))))

    def outputs(self):
        return run("ls", self.path / "out").stdout.decode().splitlines()


class Gate:
    """Holds a command until it is opened."""

    def __init__(self, path):
        self.reached, self.opened = Path(f"{path}.reached"), Path(f"{path}.opened")
        self.command = f"touch {self.reached}; until [ -e {self.opened} ]; do sleep 0.01; done"

    def await_command(self):
        wait_until(self.reached.exists)

    def open(self):
        self.opened.touch()


def run_job(data, text, options="", flags=(), values=(), **arguments):
    """Runs the job over `data`, with its outputs in `out` beside that. Returns the process."""
    job_file = data.path.parent / "job" / "test.ini"
    job_file.parent.mkdir(exist_ok=True)
    job_file.write_text(textwrap.dedent(text).lstrip("\n"))
    out = data.path.parent / "out"
    arguments.setdefault("check", True)
    return run(
        PROGRAM, "run", *flags, "-o", options, data.path, job_file, out, *values, **arguments
    )


def folder_source(tmp_path):
    """The option for a writable source `dest`, and the folder that it stands for."""
    folder, sources = tmp_path / "dest", tmp_path / "sources.ini"
    folder.mkdir()
    sources.write_text(
        f"[dest]\nurl = file://{folder}\nwritable = yes\n[sealed]\nurl = file://{folder}\n"
    )
    return f"sources={sources}", folder


def processes_with(variable):
    """The live processes whose environment holds NAME=value."""
    found = []
    for environment in Path("/proc").glob("[0-9]*/environ"):
        try:
            if variable.encode() in environment.read_bytes().split(b"\0"):
                found.append(int(environment.parent.name))
        except OSError:
            continue
    return found
