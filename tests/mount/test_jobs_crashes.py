"""kill -9 at seeded moments of a load: 50 times for each kind of `new` and of destination."""

from random import Random

import pytest
from load_site import GrowingLogs, GrowingTable, check_crashes

DESTINATIONS = {"dw/events": "", "lake/events": "out = events.parquet\npartition = day\n"}


@pytest.mark.parametrize("destination", DESTINATIONS)
@pytest.mark.parametrize("source", [GrowingTable, GrowingLogs])
def test_every_row_arrives_once(loader, source, destination):
    random = Random(f"{source.__name__} {destination}")
    check_crashes(loader, source(loader), destination, DESTINATIONS[destination], random, 50)
    files = list(loader.lake.glob("events/day=*/*"))
    undone = {path.stem for path in loader.lake.glob("events/_siftfs_writes/*.undone")}
    assert bool(undone) == destination.startswith("lake")
    assert not [path for path in files if any(token in path.name for token in undone)]


def test_a_replacement_is_never_read_half_done_and_is_finished_or_undone(loader):
    loader.save("""
        param.version = 0
        param.days = 4
        [load]
        query = days.csv/day<{days}/set:version={version}
        into = lake/t
        partition = day
        mode = replace
        """)
    loader.write("days.csv", "day\n0\n1\n2\n3\n")
    loader.save("[idle]\nquery = days.csv\n", "idle")
    loader.start()
    job = (loader.folder / "job/job").read_text()
    outcomes, version = set(), 0
    for call in range(1, 1000):
        loader.save(job)
        if loader.crash(call, f"version={call}", "days=3"):
            break
        seen = loader.rows("lake/t/cols:version/out.csv")
        assert seen in ([[str(each)]] * 3 + [["0"]] for each in (version, call))
        assert loader.rows("lake/t/day=1/cols:version/out.csv") == seen[:1]
        is_begun = len(list(loader.lake.glob("t/day=*/*"))) > 4
        outcomes.add((is_begun, seen[0] == [str(call)]))
        version = int(seen[0][0])
        # The next start settles the write, even if the stage is then skipped.
        loader.save(job + "when = days.csv/day>9\n")
        loader.start()
        assert loader.rows("lake/t/cols:version/out.csv") == seen
        assert len(list(loader.lake.glob("t/day=*/*"))) == 4
    assert outcomes == {(False, False), (True, False), (True, True), (False, True)}
