"""What the HDFS and HBase tests do as a user: name sources, query them and run jobs."""

import datetime
import decimal
import io

import fastavro
from harness import PROGRAM, run

AWKWARD_SCHEMA = {
    "type": "record",
    "name": "awkward",
    "fields": [
        {"name": "id", "type": "long"},
        {"name": "big", "type": ["null", "long"]},
        {"name": "note", "type": ["null", "string"]},
        {"name": "raw", "type": ["null", "bytes"]},
        {
            "name": "price",
            "type": [
                "null",
                {"type": "bytes", "logicalType": "decimal", "precision": 38, "scale": 10},
            ],
        },
        {"name": "seen", "type": ["null", {"type": "long", "logicalType": "timestamp-micros"}]},
    ],
}
_NAMES = [field["name"] for field in AWKWARD_SCHEMA["fields"]]
_TIME = datetime.datetime(2026, 1, 31, 23, 59, 59, 123456, datetime.UTC)
_PRICE = decimal.Decimal("1234567890123456789012345678.0123456789")
AWKWARD_ROWS = [
    dict(zip(_NAMES, row, strict=True))
    for row in [
        (1, 2**63 - 1, 'é 漢字 😀 "q",\r\n\t\\N', bytes(range(256)), _PRICE, _TIME),
        (2, -(2**63), "", b"", decimal.Decimal("-0.1000000000"), _TIME.replace(year=1901)),
        (3, None, None, None, None, None),
        (4, 0, "a\0b", b"plain", decimal.Decimal("0E-10"), None),
    ]
]


def awkward_avro():
    file = io.BytesIO()
    fastavro.writer(file, AWKWARD_SCHEMA, AWKWARD_ROWS)
    return file.getvalue()


def avro_rows(content):
    return list(fastavro.reader(io.BytesIO(content)))


def numbered_csv(count, start=0):
    return "id,name\n" + "".join(f"{n:07},name {n}\n" for n in range(start, start + count))


class User:
    def __init__(self, data, home):
        self.data, self.home = data, home
        self.sections = {}
        self.options = f"sources={home / 'sources.ini'}"
        self.jobs_run = 0

    def source(self, name, url, **keys):
        keys = {"url": url, "writable": "yes", **keys}
        self.sections[name] = f"[{name}]\n" + "".join(f"{k} = {keys[k]}\n" for k in keys)
        file = self.home / "sources.ini"
        file.touch(0o600)
        file.write_text("".join(self.sections.values()))

    def raw(self, query, **arguments):
        return self.data.raw(query, options=self.options, **arguments)

    def text(self, query, **arguments):
        return self.raw(query, **arguments).decode()

    def failure(self, query, **arguments):
        return self.data.failure(query, options=self.options, **arguments)

    def command(self, query, into, **keys):
        """The command line of a new job with one stage."""
        self.jobs_run += 1
        job = self.home / f"job{self.jobs_run}" / "job"
        job.parent.mkdir()
        job.write_text(stage(query, into, **keys))
        return [PROGRAM, "run", "-o", self.options, self.data.path, job, job.parent / "out"]

    def write(self, query, into, **keys):
        run(*self.command(query, into, **keys))

    def write_failure(self, query, into, **keys):
        done = run(*self.command(query, into, **keys), check=False)
        assert done.returncode == 1, done.stderr
        return done.stderr.decode()


def stage(query, into, name="load", **keys):
    keys = {"query": query, "into": into, **keys}
    return f"[{name}]\n" + "".join(f"{key} = {keys[key]}\n" for key in keys)


def make_job(mounted, text):
    run("mkdir", mounted.root / "jobs/j")
    run("tee", mounted.root / "jobs/j/job", input=text.encode())


def control(mounted, word):
    run("tee", mounted.root / "jobs/j/ctl", input=f"{word}\n".encode())


def succeeds(mounted):
    """Starts or resumes the job, and waits for it."""
    control(mounted, "start")
    return run("cat", mounted.root / "jobs/j/wait", check=False).returncode == 0
