"""Under any load a mount keeps to its threads, memory and descriptors, and serves everyone."""

import contextlib
import lzma
import signal
from concurrent.futures import ThreadPoolExecutor

import loads_readers as load
import pytest
from harness import SANITIZED, TIMEOUT, run, wait_until
from loads import peak_bytes

# With threads=2: two pools, libfuse's threads, a lane of runs and three timers.
MOST_THREADS = 45


@pytest.mark.parametrize("beside", [load.beside_join, load.beside_stall])
def test_small_queries_end_beside_one_that_does_not(tmp_path, beside):
    load.count_two_rows(tmp_path, beside, times=5)


def test_a_small_query_passes_those_that_wait_for_a_place(data, mount):
    mounted = mount("threads=2")
    with load.cats([mounted.root / load.endless_join(data, n) for n in range(30)]):
        wait_until(lambda: mounted.stats()["running"] == 30)
        data.write("two.csv", "n\n1\n2\n")
        assert mounted.cat("q/two.csv/count") == "2\n"
        assert mounted.stats()["queued"] >= 20
    wait_until(lambda: mounted.stats()["running"] == 0)
    assert mounted.stats()["queued"] == 0


def test_stalled_runs_give_up_their_places(data, mount, tmp_path):
    """They are all of one size, and so in one lane."""
    same = "k,n\n" + "".join(f"{n % 3},{n}\n" for n in range(20_000))
    data.write("same.csv", same)
    mounted = mount("threads=2", env={"SIFTFS_BLOCK_BYTES": "64"})
    with load.stalled_folder(tmp_path, {"a.csv": same}) as stall:
        paths = [f"q/far/a.csv/n>={n}/leftjoin:same.csv,k/agg:max(n)/out.csv" for n in range(9)]
        with load.cats([mounted.root / path for path in paths]):
            wait_until(lambda: mounted.stats()["running"] == 9)
            stall()
            assert mounted.cat("q/same.csv/count") == "20000\n"
            assert mounted.stats()["running"] > 4
            stall(signal.SIGCONT)


def test_stalled_files_hold_up_no_others(data, mount, tmp_path):
    data.write("two.csv", "n\n1\n2\n")
    mounted = mount("threads=2")
    paths = ["q/far/0.csv/count", *(f"data/far/{n}.csv" for n in range(30))]
    with (
        contextlib.ExitStack() as outlasting,
        load.stalled_folder(tmp_path, {f"{n}.csv": "n\n1\n" for n in range(30)}) as stall,
    ):
        # The kernel looks a new name up once for all who want it, and a known one for each.
        run("stat", mounted.root / "data/far")
        stall()
        readers = outlasting.enter_context(load.cats([mounted.root / path for path in paths]))
        load.await_requests(readers)
        # A reader that waits for a folder's lock cannot be killed, so no timeout would end it.
        (small,) = outlasting.enter_context(load.cats([mounted.root / "q/two.csv/count"]))
        assert small.wait(30) == 0
        assert mounted.cat("q/two.csv/count") == "2\n"
        assert mounted.cat("data/two.csv") == "n\n1\n2\n"
        stall(signal.SIGCONT)
        assert all(reader.wait(TIMEOUT) == 0 for reader in readers)


def test_many_groupings_of_a_compressed_file(tmp_path):
    peaks = load.compressed_groupings(tmp_path, readers=60, rows=50_000 if SANITIZED else 500_000)
    assert SANITIZED or peaks.bytes < 160 << 20
    assert peaks.threads < MOST_THREADS


def test_many_compressed_outputs(tmp_path):
    peaks = load.compressed_outputs(tmp_path, readers=40, rows=50_000 if SANITIZED else 400_000)
    assert SANITIZED or peaks.bytes < 160 << 20


def test_large_windows_take_turns(data, mount):
    filters = [{"id": lzma.FILTER_LZMA2, "preset": 0, "dict_size": 48 << 20}]
    packed = lzma.compress(b"n,t\n" + (b"1," + b"x" * 997 + b"\n") * 50_000, filters=filters)
    data.write("a.csv.xz", packed)
    mounted = mount("memory=128M,threads=2")
    with ThreadPoolExecutor(8) as readers:
        counts = set(readers.map(mounted.cat, [f"q/a.csv.xz/n>-{n}/count" for n in range(8)]))
    assert counts == {"50000\n"}
    assert SANITIZED or peak_bytes(mounted) < 128 << 20


def test_one_wide_record_made_into_many_rows(tmp_path):
    peak = load.wide_rows(tmp_path, repeats=40 if SANITIZED else 250)
    assert SANITIZED or peak < 192e6


def test_a_crowd_is_served_by_few_threads(tmp_path):
    peaks = load.crowd(tmp_path, readers=300, rows=20_000).peaks
    assert peaks.threads < MOST_THREADS
    assert peaks.descriptors < 100
    assert SANITIZED or peaks.bytes < 128 << 20


def test_readers_wait_with_no_thread_and_no_polling(tmp_path):
    idling = load.waiting_readers(tmp_path, readers=300, seconds=0.5)
    assert idling.threads < MOST_THREADS
    assert idling.wakeups < 150


def test_a_waiting_reader_outlasts_a_harmless_signal_and_can_still_be_killed(data, mount):
    mounted = mount("threads=2")
    paths = [mounted.root / load.endless_join(data, n) for n in range(12)]
    with load.cats(paths) as readers:
        wait_until(lambda: mounted.stats()["running"] == 12)
        for reader in readers:
            reader.send_signal(signal.SIGSTOP)
            reader.send_signal(signal.SIGCONT)
        assert mounted.stats()["running"] == 12
        for reader in readers:
            reader.terminate()
        assert {reader.wait(TIMEOUT) for reader in readers} == {-signal.SIGTERM}
    wait_until(lambda: mounted.stats()["running"] == 0)
