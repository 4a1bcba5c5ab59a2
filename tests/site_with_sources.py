"""An input folder together with a sources file, and stages that write to its sources."""

import itertools

from harness import PROGRAM, Folder, run


def stage(query, into, mode=None, key=None, name="load"):
    keys = {"query": query, "into": into, "mode": mode, "key": key}
    return f"[{name}]\n" + "".join(f"{k} = {v}\n" for k, v in keys.items() if v)


class Site(Folder):
    def __init__(self, folder, sources=""):
        super().__init__(folder / "data")
        self.path.mkdir(exist_ok=True)
        self.folder, self.sources = folder, folder / "sources.ini"
        self.option = f"sources={self.sources}"
        self.runs = itertools.count()
        self.configure(sources)

    def configure(self, text, mode=0o600):
        self.sources.write_bytes(text.encode())
        self.sources.chmod(mode)

    def attempt(self, query, options="", **arguments):
        return super().attempt(query, f"{self.option},{options}", **arguments)

    def job_command(self, job, options=""):
        """Runs a job that remembers no earlier one."""
        number = next(self.runs)
        file = self.folder / f"job{number}" / "job"
        file.parent.mkdir()
        file.write_text(job)
        out = self.folder / f"out{number}"
        return [PROGRAM, "run", "-o", f"{self.option},{options}", self.path, file, out]

    def load(self, *keys, **arguments):
        run(*self.job_command(stage(*keys)), **arguments)

    def load_failure(self, *keys):
        done = run(*self.job_command(stage(*keys)), check=False)
        assert done.returncode == 1, done.stderr.decode()
        return done.stderr.decode()


def save_job(mounted, text):
    job = mounted.root / "jobs/load"
    run("mkdir", job)
    run("tee", job / "job", input=text.encode())


def order(mounted, word):
    run("tee", mounted.root / "jobs/load/ctl", input=f"{word}\n".encode())


def has_succeeded(mounted):
    """Waits for the job to end."""
    return run("cat", mounted.root / "jobs/load/wait", check=False).returncode == 0
