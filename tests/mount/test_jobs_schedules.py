"""schedule, under a wall clock that the test sets."""

import mmap
import time
from datetime import datetime

import pytest
from harness import preloading, run, wait_until
from job_harness import Gate, Job, folder_source

STAGE = "[a]\nquery = t.csv\n"
# For which a scheduler that has nothing to do is watched. It looks at the clock once a second.
IDLE_SECONDS = 1.4


class Clock:
    def __init__(self, tmp_path, mount):
        file = tmp_path / "clock"
        file.write_bytes(bytes(8))
        with file.open("r+b") as opened:
            self.shift = memoryview(mmap.mmap(opened.fileno(), 0)).cast("q")
        self.mount = lambda: mount(env={**preloading("clock"), "CLOCK_SHIFT": str(file)})

    def set(self, moment):
        self.shift[0] = int(datetime.fromisoformat(moment).timestamp() - time.time()) + 1

    def enabled_job(self, moment, text):
        self.set(moment)
        job = Job(self.mount(), text)
        job.start("enable")
        return job

    def fire(self, job):
        """Moves on to the job's next time, waits for its run, and returns that time."""
        due, count = job.status()["next_run"], job.status()["run"] or 0
        self.set(due)
        await_run(job, count + 1)
        return due


@pytest.fixture
def clock(tmp_path, mount, data):
    data.write("t.csv", "n\n1\n")
    return Clock(tmp_path, mount)


def await_run(job, number):
    wait_until(lambda: (job.status()["run"] or 0) >= number)
    run("cat", job.path / "wait", check=False)
    assert job.status()["run"] == number


def check_idle(job, number):
    time.sleep(IDLE_SECONDS)
    assert job.status()["run"] == number


@pytest.mark.parametrize(
    ("schedule", "expected"),
    [
        ("0 2 * * *", "2031-01-02T02:00"),
        ("*/20 9-17 * * *", "2031-01-01T12:40"),
        ("5,50 * * * *", "2031-01-01T12:50"),
        ("10/25 * * * *", "2031-01-01T12:35"),
        ("0 0 * * SAT-sun", "2031-01-04T00:00"),
        ("0 0 * * 7", "2031-01-05T00:00"),
        ("0 0 13 * fri", "2031-01-03T00:00"),
        ("0 0 */2 * sat", "2031-01-11T00:00"),
        ("0\t0  29 feb *", "2032-02-29T00:00"),
        ("15m", "2031-01-01T12:45"),
    ],
)
def test_the_next_time(clock, schedule, expected):
    job = clock.enabled_job("2031-01-01T12:30Z", f"schedule = {schedule}\n{STAGE}")
    assert job.status()["next_run"].startswith(expected)
    assert f"\nnext run: {expected}" in job.read("status")


def test_bad_schedules(data, mount):
    data.write("t.csv", "n\n1\n")
    job = Job(mount(), STAGE)
    assert "needs a line schedule" in job.refusal("enable")
    bad = ["* * * *", "60 * * * *", "0 0 30 2 *", "*/0 * * * *", "5-1 * * * *", "1,  * * * *", "0s"]
    for schedule in [*bad, "0 0 0 * *", "0 0 * * 8", "0 0 * march *", "-1 * * * *", "daily"]:
        job.save(f"schedule = {schedule}\n{STAGE}")
        assert job.refusal("enable").startswith("job:1: ")
    assert job.status()["enabled"] is False


def test_only_enable_turns_it_on_and_that_lasts_across_mounts(clock):
    clock.set("2031-01-01T01:00Z")
    job = Job(clock.mount(), f"schedule = 0 2 * * *\n{STAGE}")
    clock.set("2031-01-01T03:00Z")
    check_idle(job, None)
    job.start("enable")
    job.mount.close()
    job = Job(clock.mount())
    check_idle(job, None)
    assert clock.fire(job) == "2031-01-02T02:00:00Z"
    assert job.runs()[0]["trigger"] == "schedule"
    job.start("disable")
    job.mount.close()
    clock.set("2031-01-09T03:00Z")
    check_idle(job := Job(clock.mount()), 1)
    assert job.status()["next_run"] is None


@pytest.mark.parametrize("is_mounted", [False, True])
@pytest.mark.parametrize(
    ("schedule", "expected"), [("0 2 * * *", "2031-01-10T02:00"), ("25m", "2031-01-09T12:20")]
)
def test_missed_times_give_one_run(clock, is_mounted, schedule, expected):
    job = clock.enabled_job("2031-01-01T12:15Z", f"schedule = {schedule}\n{STAGE}")
    if not is_mounted:
        job.mount.kill()
    clock.set("2031-01-09T12:00Z")
    job = job if is_mounted else Job(clock.mount())
    await_run(job, 1)
    check_idle(job, 1)
    assert job.status()["next_run"].startswith(expected)


@pytest.mark.parametrize(
    ("schedule", "start", "expected"),
    [
        ("30 2 * * *", "2031-03-29T12:00Z", ["03-30T03:00:00+02:00", "03-31T02:30:00+02:00"]),
        ("*/20 2 * * *", "2031-03-29T12:00Z", ["03-30T03:00:00+02:00", "03-31T02:00:00+02:00"]),
        ("30 2 * * *", "2031-10-25T12:00Z", ["10-26T02:30:00+02:00", "10-27T02:30:00+01:00"]),
        ("30 * * * *", "2031-10-26T00:00Z", ["10-26T02:30:00+02:00", "10-26T03:30:00+01:00"]),
    ],
)
def test_a_time_that_is_skipped_or_repeated_gives_one_run(clock, schedule, start, expected):
    job = clock.enabled_job(start, f"schedule = {schedule}\nzone = Europe/Berlin\n{STAGE}")
    assert clock.fire(job) == f"2031-{expected[0]}"
    clock.shift[0] += 3600
    check_idle(job, 1)
    assert clock.fire(job) == f"2031-{expected[1]}"


def test_a_clock_that_is_put_back(clock):
    job = clock.enabled_job("2031-01-01T01:00Z", f"schedule = 0 2 * * *\n{STAGE}")
    clock.fire(job)
    clock.set("2031-01-01T01:59:59Z")
    check_idle(job, 1)
    clock.set("2030-06-01T00:00Z")
    wait_until(lambda: job.status()["next_run"] == "2030-06-01T02:00:00Z")


def test_saving_the_file_starts_nothing(clock):
    job = clock.enabled_job("2031-01-01T12:00Z", f"schedule = 0 2 * * *\n{STAGE}")
    clock.set("2031-01-01T20:30Z")
    job.save(f"schedule = 0 * * * *\n{STAGE}")
    wait_until(lambda: job.status()["next_run"] == "2031-01-01T21:00:00Z")
    assert job.status()["run"] is None


def test_runs_do_not_overlap(clock, tmp_path):
    gate = Gate(tmp_path / "gate")
    job = clock.enabled_job("2031-01-01T12:00Z", f"schedule = 1m\n{STAGE}map = {gate.command}\n")
    clock.set("2031-01-01T12:01:30Z")
    gate.await_command()
    clock.set("2031-01-01T12:09:10Z")
    check_idle(job, 1)
    gate.open()
    await_run(job, 2)
    check_idle(job, 2)


@pytest.mark.parametrize("end", ["close", "kill"])
def test_a_run_that_a_remount_cuts_short_is_resumed_with_its_values(clock, tmp_path, end):
    gate = Gate(tmp_path / "gate")
    header = "schedule = 0 2 * * *\nparam.day = (today())\n"
    job = clock.enabled_job("2031-01-01T01:00Z", f"{header}{STAGE}map = {gate.command}\n")
    clock.set("2031-01-01T02:00Z")
    gate.await_command()
    getattr(job.mount, end)()
    gate.open()
    clock.set("2031-01-03T12:00Z")
    await_run(job := Job(clock.mount()), 3)
    assert [(row["params"], row["state"]) for row in job.runs()] == [
        ("day=2031-01-01", "killed"),
        ("day=2031-01-01", "succeeded"),
        ("day=2031-01-03", "succeeded"),
    ]


def test_a_failure_is_told_and_the_next_time_has_its_own_values(clock, data, tmp_path):
    told = tmp_path / "told"
    header = f"schedule = 0 2 * * *\nparam.day = (today())\non_failure = cat >> {told}\n"
    job = clock.enabled_job("2031-01-01T01:00Z", f"{header}{STAGE}fail_if = @a/n=1\n")
    clock.fire(job)
    (data.path / "t.csv").unlink()
    clock.fire(job)
    assert 'error: job:5: no input or step "t.csv"' in told.read_text()
    job.save(f"{header}{STAGE}oops\n")
    clock.fire(job)
    assert "error: job:6: expected" in told.read_text() and job.status()["state"] == "failed"
    job.save(header + STAGE)
    data.write("t.csv", "n\n2\n")
    clock.fire(job)
    assert [(row["params"][-2:], row["stage"], row["state"]) for row in job.runs()] == [
        ("01", "a", "failed"),
        ("02", "", "failed"),
        ("03", "", "failed"),
        ("04", "a", "succeeded"),
    ]


def test_removing_a_job_ends_its_schedule(clock):
    job = clock.enabled_job("2031-01-01T12:00Z", f"schedule = 1h\n{STAGE}")
    run("rm", "-r", job.path)
    job = Job(job.mount, f"schedule = 1h\n{STAGE}")
    clock.set("2031-01-02T12:00Z")
    check_idle(job, None)


def test_change_waits_until_the_files_are_still(data, mount, tmp_path):
    option, dest = folder_source(tmp_path)
    data.write("t.csv", "n\n0\n")
    data.write("other.csv", "n\n0\n")
    (dest / "copy.csv").write_text("n\n")
    text = f"""schedule = change\n{STAGE}into = dest/copy.csv\nmode = replace\nmap = cat
        \n[b]\nafter = a\nquery = dest\n"""
    job = Job(mounted := mount(option), text)
    job.succeed()
    job.start("enable")
    assert job.status()["next_run"] == "change"
    data.write("other.csv", "n\n1\n")
    job.save(text + "# saved\n")
    check_idle(job, 1)
    for n in range(8):
        data.write("t.csv", f"n\n{n}\n")
        time.sleep(0.2)
    await_run(job, 2)
    assert (dest / "copy.csv").read_text() == "key,value\n7,\n"
    check_idle(job, 2)
    mounted.close()
    check_idle(job := Job(mount(option)), 2)
    job.mount.close()
    data.write("t.csv", "n\n8\n")
    await_run(Job(mount(option)), 3)


def test_change_comes_back_for_a_last_line(clock, data, tmp_path, mount):
    option, dest = folder_source(tmp_path)
    (data.path / "t.csv").write_text("n\n1\n2")
    env = {**preloading("clock"), "CLOCK_SHIFT": str(tmp_path / "clock")}
    text = f"schedule = change\n{STAGE}new = _file\ninto = dest/t.csv\nmode = append\n"
    job = Job(mount(option, env=env), text)
    job.start("enable")
    await_run(job, 1)
    assert (dest / "t.csv").read_text() == "n\n1\n"
    clock.shift[0] = 60
    await_run(job, 2)
    assert (dest / "t.csv").read_text() == "n\n1\n2\n"
