"""The Spark application of one run of a siftfs job.

Each stage connects to ./socket and asks for tasks to be run, and for their outputs to be shuffled
or fetched. A task is the siftfs program, and all that it reads and writes is opaque here.
message.h describes the messages.
"""

from __future__ import annotations

import os
import re
import select
import socket
import struct
import subprocess
import sys
import tempfile
import threading
import traceback
import uuid
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import accumulate, chain
from typing import BinaryIO

from pyspark import RDD, AccumulatorParam, SparkContext, SparkFiles, StorageLevel

SPEC, SHARE, DATA, REPORT, END, FAILURE = b"O", b"S", b"D", b"R", b"E", b"F"
SCAN, REDUCE, SHUFFLE, FETCH, STOP = b"a", b"b", b"c", b"d", b"e"
HEADER, HEADER_BYTES = "<cIQ", 13
FETCHED_AT_ONCE = 32 << 20
WHOLE_FETCH = 16 << 20  # as in task_command.c: an output up to this is never fetched in parts
POLL_SECONDS = 0.1
# Sets a task's own message apart from the traces that Spark wraps it in.
QUOTE = "\x02"

Message = tuple[bytes, int, bytes]  # kind, label, body
Shares = list[tuple[int, bytes]]
Reports = list[tuple[int, bytes]]
Part = tuple[tuple[int, int, int], bytes]  # (target, source's rank, sequence), bytes
Router = Callable[[int, Iterator[bytes]], Iterator[tuple[int, bytes]]]
Summary = tuple[int, int, bytes, int, "list[bytes] | None"]


class TaskError(Exception):
    pass


def task_error(reason: str) -> TaskError:
    return TaskError(f"{QUOTE}on the worker {socket.gethostname()}: {reason}{QUOTE}")


def send(peer: socket.socket, kind: bytes, label: int = 0, body: bytes = b"") -> None:
    peer.sendall(struct.pack(HEADER, kind, label, len(body)))
    if body:
        peer.sendall(body)


def receive(stream: BinaryIO) -> Iterator[Message]:
    """Ends at the last whole message."""
    with suppress(ConnectionError):
        while len(header := stream.read(HEADER_BYTES)) == HEADER_BYTES:
            kind, label, size = struct.unpack(HEADER, header)
            if len(body := stream.read(size)) < size:
                return
            yield kind, label, body


def feed(peer: socket.socket, messages: Iterable[Message], failures: list[Exception]) -> None:
    """A task that gets no END fails, and one that stops reading says why itself."""
    try:
        for message in messages:
            try:
                send(peer, *message)
            except OSError:
                return
    except Exception as failure:
        failures.append(failure)
    with suppress(OSError):
        peer.shutdown(socket.SHUT_WR)


@dataclass(frozen=True)
class Program:
    build: str
    installed: str  # its path on the workers; empty if it is shipped

    def start(self, peer: int, scratch: str, errors: int) -> subprocess.Popen[bytes]:
        path = self.installed or SparkFiles.get("siftfs")
        try:
            return subprocess.Popen(
                [path, "task", self.build, scratch], stdin=peer, stdout=errors, stderr=errors
            )
        except OSError as failure:
            raise task_error(f"could not run {path}: {failure.strerror}") from None

    def run(self, spec: bytes, share: bytes, data: Iterable[bytes]) -> Iterator[Message]:
        """On a worker: runs one task."""
        head = [(SPEC, 0, spec), (SHARE, 0, share)]
        messages = chain(head, ((DATA, 0, part) for part in data), [(END, 0, b"")])
        failures: list[Exception] = []
        ours, theirs = socket.socketpair()
        local = os.environ.get("SPARK_LOCAL_DIRS", "").split(",")[0] or None
        with (
            ours,
            ours.makefile("rb") as output,
            tempfile.TemporaryDirectory(prefix="siftfs-", dir=local) as scratch,
            tempfile.TemporaryFile(dir=scratch) as errors,
        ):
            with theirs:
                task = self.start(theirs.fileno(), os.path.abspath(scratch), errors.fileno())
            feeder = threading.Thread(target=feed, args=(ours, messages, failures), daemon=True)
            feeder.start()
            try:
                yield from receive(output)
                task.wait()
            finally:
                task.kill()
                task.wait()
                feeder.join()
            if failures:
                raise failures[0]
            if task.returncode:
                errors.seek(0)
                said = errors.read(800).decode(errors="replace").strip().removeprefix("siftfs: ")
                raise task_error(said or f"siftfs ended with status {task.returncode}")


class Append(AccumulatorParam[Reports]):
    def zero(self, value: Reports) -> Reports:
        return []

    def addInPlace(self, value1: Reports, value2: Reports) -> Reports:
        value1 += value2
        return value1


@dataclass(frozen=True)
class Output:
    """What one task made. Spark keeps it, and makes it again if it is lost."""

    batch: RDD[Message]
    partition: int
    stamp: int
    size: int
    copy: list[bytes] | None  # if it was small enough to come back with the report


def checked(messages: Iterable[Message], stamp: int) -> Iterator[bytes]:
    for kind, label, body in messages:
        if kind == DATA:
            yield body
        elif label != stamp:
            raise task_error("a task whose output was lost came out differently when run again")


def scatter(
    wanted: dict[int, tuple[int, int]], route: Router, partition: int, messages: Iterable[Message]
) -> Iterator[Part]:
    if partition in wanted:
        rank, stamp = wanted[partition]
        for sequence, (target, part) in enumerate(route(rank, checked(messages, stamp))):
            yield (target, rank, sequence), part


def regroup(spark: SparkContext, outputs: list[Output], count: int, route: Router) -> RDD[bytes]:
    """Shuffles the outputs' parts to where `route` says. Each partition keeps their order."""
    batches: dict[RDD[Message], dict[int, tuple[int, int]]] = {}
    for rank, output in enumerate(outputs):
        batches.setdefault(output.batch, {})[output.partition] = rank, output.stamp
    parts = [
        batch.mapPartitionsWithIndex(partial(scatter, wanted, route))
        for batch, wanted in batches.items()
    ]
    union = spark.union(parts)
    return union.repartitionAndSortWithinPartitions(count, lambda key: key[0]).values()


def explain(failure: BaseException) -> str:
    text = str(failure)
    if own := re.search(f"{QUOTE}(.*?){QUOTE}", text, re.DOTALL):
        return own[1]
    lines = [line.lstrip(": ") for line in text.splitlines() if line and not line[0].isspace()]
    causes = [line for line in lines if not line.startswith("An error occurred while calling")]
    return "Spark failed: " + " ".join(causes or [repr(failure)])[:900]


class Stage:
    """One connection. One thread does its requests, while another reports and cancels."""

    def __init__(self, spark: SparkContext, program: Program, listener: socket.socket) -> None:
        self.spark, self.program, self.listener = spark, program, listener
        self.peer = listener.accept()[0]
        self.group = f"siftfs-{uuid.uuid4()}"
        self.outputs: list[Output] = []
        self.shuffled: RDD[bytes] | None = None
        self.news = spark.accumulator([], Append())
        self.reported: set[int] = set()
        self.lock = threading.Lock()

    def stop(self) -> None:
        with suppress(OSError):
            self.listener.shutdown(socket.SHUT_RDWR)

    def report(self, reports: Reports) -> None:
        """Takes tasks' numbers among all outputs. Spark may tell of one twice."""
        with self.lock:
            for number, body in reports:
                if number >= len(self.outputs) and number not in self.reported:
                    self.reported.add(number)
                    send(self.peer, REPORT, number - len(self.outputs), body)

    def run(self, spec: bytes, shares: Shares, data: RDD[bytes] | None, unasked: int) -> None:
        program, news, first = self.program, self.news, len(self.outputs)
        most_copied = unasked // len(shares)
        partitions = list(range(len(shares))) if data is None else [at for at, _ in shares]
        numbers = {partition: first + place for place, partition in enumerate(partitions)}
        own = dict(shares)

        def scan(share: bytes) -> Iterator[Message]:
            return program.run(spec, share, [])

        def reduce(partition: int, parts: Iterable[bytes]) -> Iterable[Message]:
            return program.run(spec, own[partition], parts) if partition in own else []

        def summarize(partition: int, messages: Iterable[Message]) -> Iterator[Summary]:
            size, copy = 0, list[bytes]()
            for kind, label, body in messages:
                if kind == REPORT:
                    news.add([(numbers[partition], body)])
                    yield partition, label, body, size, copy if size <= most_copied else None
                elif (size := size + len(body)) <= most_copied:
                    copy.append(body)

        if data is None:
            batch = self.spark.parallelize(list(own.values()), len(own)).flatMap(scan)
        else:
            batch = data.mapPartitionsWithIndex(reduce)
        batch.persist(StorageLevel.DISK_ONLY)
        summaries = self.spark.runJob(batch.mapPartitionsWithIndex(summarize), iter, partitions)
        self.report([(numbers[partition], body) for partition, _, body, _, _ in summaries])
        with self.lock:
            self.outputs += [Output(batch, at, mark, n, copy) for at, mark, _, n, copy in summaries]

    def copies(self, shares: Shares) -> list[bytes] | None:
        """The outputs' parts, if all are at hand."""
        copies = [self.outputs[number].copy for number, _ in shares]
        return None if None in copies else [part for copy in copies for part in copy or []]

    def shuffle(self, spec: bytes, shares: Shares, count: int) -> None:
        program, copies = self.program, self.copies(shares)

        def cut(rank: int, parts: Iterator[bytes]) -> Iterator[tuple[int, bytes]]:
            if count == 1:
                return ((0, part) for part in parts)
            return ((to, part) for _, to, part in program.run(spec, shares[rank][1], parts))

        if copies is not None and (count == 1 or not copies):
            self.shuffled = self.spark.parallelize(copies, count)
        else:
            outputs = [self.outputs[number] for number, _ in shares]
            self.shuffled = regroup(self.spark, outputs, count, cut)

    def fetch(self, shares: Shares) -> None:
        """A large result is regrouped, so that the driver never holds much of it."""
        outputs = [self.outputs[number] for number, _ in shares]
        sizes = [output.size for output in outputs]
        offsets = [0, *accumulate(sizes)]
        count = offsets[-1] // FETCHED_AT_ONCE + 1

        def bundle(rank: int, parts: Iterator[bytes]) -> Iterator[tuple[int, bytes]]:
            offset = offsets[rank]
            for part in parts:
                yield offset // FETCHED_AT_ONCE, part
                offset += len(part) if sizes[rank] > WHOLE_FETCH else 0

        parts: Iterable[bytes] | None = self.copies(shares)
        if parts is None:
            parts = regroup(self.spark, outputs, count, bundle).toLocalIterator(True)
        for part in parts:
            send(self.peer, DATA, 0, part)

    def perform(self, kind: bytes, label: int, spec: bytes, shares: Shares) -> None:
        self.spark.setJobGroup(self.group, "a stage of a siftfs job")
        if kind == SHUFFLE:
            self.shuffle(spec, shares, label)
        elif kind == FETCH:
            self.fetch(shares)
        else:
            self.run(spec, shares, self.shuffled if kind == REDUCE else None, label)

    def count_slots(self) -> int:
        """If the cluster has ended the application, the driver ends too, for a retry to replace."""
        try:
            return self.spark.defaultParallelism
        except Exception:
            self.stop()
            return 0

    def answer(self, doer: ThreadPoolExecutor, request: Callable[[], None]) -> None:
        hang_up = select.poll()
        hang_up.register(self.peer, select.POLLRDHUP)
        work, seen = doer.submit(request), len(self.news.value)
        while not wait([work], POLL_SECONDS).done:
            if hang_up.poll(0):
                self.spark.cancelJobGroup(self.group)
                continue
            news = self.news.value[seen:]
            seen += len(news)
            with suppress(ConnectionError):
                self.report(news)
        slots = self.count_slots()
        if failure := work.exception():
            traceback.print_exception(type(failure), failure, failure.__traceback__)
            send(self.peer, FAILURE, 0, explain(failure).encode(errors="replace"))
        else:
            send(self.peer, END, slots)

    def serve(self) -> None:
        spec, shares = b"", Shares()
        with self.peer, self.peer.makefile("rb") as stream, ThreadPoolExecutor(1) as doer:
            with suppress(ConnectionError):
                send(self.peer, END, self.count_slots())
            for kind, label, body in receive(stream):
                if kind == SPEC:
                    spec = body
                elif kind == SHARE:
                    shares.append((label, body))
                elif kind == STOP:
                    self.stop()
                else:
                    with suppress(ConnectionError):
                        self.answer(doer, partial(self.perform, kind, label, spec, shares))
                    shares = []
        for batch in {output.batch for output in self.outputs}:
            batch.unpersist()


def main() -> None:
    try:
        spark = SparkContext()
    except Exception as failure:
        sys.exit(explain(failure).removeprefix("Spark failed: "))
    with spark, socket.socket(socket.AF_UNIX) as listener:
        spark.setLogLevel("WARN")
        installed = spark.getConf().get("spark.siftfs.program") or ""
        program = Program(os.environ["SIFTFS_BUILD"], installed)
        if not installed:
            spark.addFile("siftfs")
        listener.bind("socket")
        listener.listen()
        with suppress(OSError):
            while True:
                threading.Thread(target=Stage(spark, program, listener).serve, daemon=True).start()


if __name__ == "__main__":
    main()
