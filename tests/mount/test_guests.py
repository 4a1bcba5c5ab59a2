"""allow_other: each user sees what they could read themselves, and no more."""

import os
import shutil
import sqlite3
import subprocess
import tempfile
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest
from harness import PROGRAM, TIMEOUT, TINY_SPLITS, Folder, Mount, run, wait_until
from job_harness import Job, folder_source
from loads_readers import cats, endless_join

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as other users")

STAFF = 61000
ANN = {"user": 61001, "group": 61001, "extra_groups": [STAFF]}
BOB = {"user": 61002, "group": 61002, "extra_groups": []}
SECRET = "id,hush\n1,s3cret\n"
LEAVES = ["out.csv", "out.sqlite", "count", "schema", "plan", "rejects.csv", "error", "progress"]
DENIED = "Permission denied"


class Site:
    """A shared mount. pytest's own folders are closed to other users."""

    def __init__(self, top):
        self.top, self.data, self.mount = top, Folder(top / "above/data"), None
        self.data.write("open.csv", "id,name\n1,a\n")

    def start(self, options="", folders=None, **arguments):
        folders, options = folders or [self.data.path], f"allow_other,{options}"
        self.mount = Mount(folders, self.top / "mnt", self.top / "state", options, **arguments)
        return self.mount

    def give(self, name, mode=0o640):
        os.chown(self.data.path / name, 0, STAFF)
        os.chmod(self.data.path / name, mode)

    def shell(self, user, script, *words, **arguments):
        """All that the script prints, on both streams."""
        command = ["bash", "-c", f'cd "$0" && {script}', self.mount.root, *words]
        done = run(*command, check=False, env={"LC_ALL": "C"}, cwd="/", **user, **arguments)
        return (done.stdout + done.stderr).decode(errors="replace")

    def cat(self, user, path):
        return self.shell(user, 'cat "$1"', path)


@pytest.fixture
def site():
    mask = os.umask(0o022)
    top = Path(tempfile.mkdtemp(dir="/tmp"))
    top.chmod(0o755)
    site = Site(top)
    yield site
    os.umask(mask)
    if site.mount:
        site.mount.close()
    shutil.rmtree(top)


def write_database(path, journal="delete"):
    database = sqlite3.connect(path, isolation_level=None)
    database.executescript(
        f"PRAGMA journal_mode={journal}; CREATE TABLE hush(id, hush);"
        "INSERT INTO hush VALUES (1, 's3cret')"
    )
    return closing(database)


def test_without_the_option_nobody_else_gets_in(site):
    site.mount = Mount([site.data.path], site.top / "mnt", site.top / "state")
    assert DENIED in site.cat(ANN, "q/open.csv/count")


def test_no_leaf_link_or_join_shows_a_closed_file_even_when_it_is_cached(site):
    data = site.data
    data.write("a.csv", SECRET)
    data.write("closed/b.csv", SECRET)
    with zipfile.ZipFile(data.path / "c.zip", "w") as archive:
        archive.writestr("hush.csv", SECRET)
    with write_database(data.path / "d.db"):
        site.give("d.db")
    site.give("a.csv")
    site.give("c.zip")
    site.give("closed", 0o750)
    (data.path / "link.csv").symlink_to("closed/b.csv")
    (data.path / "door").symlink_to(data.path / "closed")
    site.start(env=TINY_SPLITS)
    sources = ["a.csv", "closed", "closed/b.csv", "link.csv", "door/b.csv", "c.zip", "d.db/hush"]
    sources += ["open.csv/join:a.csv,id", "open.csv/join:(closed%2Fid>0),id", "files:a.csv"]
    every_leaf = 'for leaf in "${@:2}"; do cat "q/$1/$leaf"; done'
    for source in sources:
        assert "s3cret" in site.shell(ANN, every_leaf, source, *LEAVES), source
        assert "s3cret" in site.mount.cat(f"q/{source}/out.csv")
        seen = site.shell(BOB, every_leaf, source, *LEAVES).replace(source, "")
        assert not any(word in seen for word in ["s3cret", "hush", "cached", "done", "1\n"]), seen
        assert site.shell(BOB, 'wc -c 2>/dev/null < "q/$1/count" || echo no', source) == "no\n"
    for path in ["a.csv", "closed/b.csv", "link.csv", "door/b.csv"]:
        assert site.cat(ANN, f"data/{path}") == SECRET
        assert DENIED in site.cat(BOB, f"data/{path}")
    assert "hush" in site.shell(ANN, "ls q/c.zip") and "hush" in site.shell(ANN, "ls q/d.db")
    seen = site.shell(BOB, "find . -ls; cat README q/a.csv/hus=1/error")
    assert "open.csv" in seen and "hush" not in seen and "./q/closed/b.csv" not in seen
    assert site.shell(BOB, "test -r data/open.csv && ! test -r data/a.csv && echo so") == "so\n"
    assert site.cat(BOB, "q/open.csv/count") == "1\n"


def test_cached_columns_show_nothing_that_the_caller_could_not_read(site):
    site.data.write("d/a.csv", SECRET + "2,other\n" * 50000)
    site.data.write("d/b.csv", "id,hush\n3,open\n")
    mounted = site.start()
    for user in (ANN, BOB):
        assert "s3cret" in site.cat(user, "q/d/id>0/by:hush/out.csv")
        assert mounted.stats()["bytes_from_columns"] == 0
        mounted.await_columns()
    site.give("d/a.csv")
    assert "s3cret" in site.cat(ANN, "q/d/id<2/by:hush/out.csv")
    served = mounted.stats()["bytes_from_columns"]
    assert served > 0 and "cached columns" in site.cat(ANN, "q/d/id<3/plan")
    for source in ("d", "d/a.csv", "d/b.csv/join:d%2Fa.csv,id"):
        for leaf in LEAVES:
            seen = site.cat(BOB, f"q/{source}/id<4/{leaf}")
            assert "s3cret" not in seen and "cached columns" not in seen, seen
    assert mounted.stats()["bytes_from_columns"] == served


def test_a_closed_folder_does_not_tell_which_names_it_has(site):
    site.data.write("closed/there.csv", SECRET)
    site.give("closed", 0o750)
    site.start()
    for path in ["data/closed/%s", "q/closed/%s", "q/open.csv/join:closed%%2F%s,id/error"]:
        site.cat(ANN, path % "there.csv")
        there, absent = (
            site.shell(BOB, 'stat --cached=always -c %F "$1"; cat "$1"', path % name)
            for name in ["there.csv", "other.csv"]
        )
        assert there.replace("there", "other") == absent and DENIED in there


@pytest.mark.parametrize("closed", ["d/a.csv", "d", ".", ".."])
def test_closing_a_file_or_any_folder_above_it_ends_cache_hits(site, closed):
    site.data.write("d/a.csv", SECRET)
    mounted = site.start()
    assert [site.cat(BOB, "q/d/out.csv") for _ in range(2)] == [SECRET] * 2
    assert mounted.stats()["cache_hits"] == 1
    site.give(closed, 0o750)
    for path in ["q/d/out.csv", "q/d/id>0/count", "data/d/a.csv"]:
        assert DENIED in site.cat(BOB, path)
    assert site.cat(ANN, "q/d/out.csv") == SECRET


def test_groups_count_as_they_are_at_each_request(site):
    site.data.write("for.csv", SECRET)
    site.data.write("against.csv", SECRET)
    site.give("for.csv")
    site.give("against.csv", 0o604)
    site.start()
    in_many = {**BOB, "extra_groups": [*range(50000, 54000), STAFF]}
    assert site.cat(in_many, "q/for.csv/out.csv") == SECRET
    assert DENIED in site.cat(BOB, "q/for.csv/out.csv")
    assert site.cat(BOB, "q/against.csv/out.csv") == SECRET
    assert DENIED in site.cat(in_many, "q/against.csv/out.csv")


def test_users_who_read_one_path_at_once_each_get_their_own_answer(site):
    site.data.write("a.csv", SECRET)
    site.give("a.csv")
    site.start()
    script = 'for i in {1..40}; do echo "$(< q/a.csv/id=1/out.csv)"; done 2>&1'
    with ThreadPoolExecutor() as pool:
        ann, bob, owner = pool.map(lambda user: site.shell(user, script), [ANN, BOB, {}])
    assert ann == owner == SECRET * 40
    assert bob.count(DENIED) == 40 and "s3cret" not in bob


def test_the_kernel_keeps_no_size_of_anothers_result(site):
    site.data.write("a.csv", SECRET)
    site.give("a.csv")
    site.start()
    path = site.mount.root / "q/a.csv/out.csv"
    assert site.shell(ANN, 'stat -c %s "$1"', path) == f"{len(SECRET)}\n"
    # A descriptor with O_PATH shows what the kernel remembers, with no new lookup.
    code = "import os, sys; os.dup2(os.open(sys.argv[1], os.O_PATH), 9); print(flush=True); input()"
    command = ["/usr/bin/python3", "-c", code, path]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, cwd="/", **pipes, **BOB) as holder:
        holder.stdout.readline()
        held = f"/proc/{holder.pid}/fd/9"
        run("stat", "-L", path, held)
        assert "s3cret" not in run("cat", held, check=False).stdout.decode()
        assert site.shell(BOB, 'stat -L --cached=always -c %s "$1"', held) == "4096\n"
        holder.communicate(b"\n", TIMEOUT)


def test_a_link_through_proc_lends_none_of_the_daemons_descriptors(site):
    other = Folder(site.top / "closed/other")
    other.write("a.csv", SECRET)
    other.path.parent.chmod(0o700)
    mounted = site.start(folders=[site.data.path, other.path])
    held = Path(f"/proc/{mounted.daemon.pid}/fd").iterdir()
    (fd,) = [link.name for link in held if link.readlink() == other.path]
    (site.data.path / "x.csv").symlink_to(f"/proc/self/fd/{fd}/a.csv")
    (site.data.path / "maps.txt").symlink_to("/proc/self/maps")
    assert mounted.cat("q/data/x.csv/out.csv") == SECRET
    for source in ["data/x.csv", "data/maps.txt"]:
        assert "leads to no file" in site.cat(BOB, f"q/{source}/error")
    assert DENIED in site.cat(BOB, "q/other/out.csv")


def test_a_database_is_read_as_the_guest_and_so_is_its_log(site):
    path = site.data.path / "d.db"
    with write_database(path, "wal"):
        site.give("d.db-wal")
        site.start()
        assert site.cat(ANN, "q/d.db/hush/out.csv") == SECRET
        assert "s3cret" not in site.cat(BOB, "q/d.db/hush/out.csv")
    assert site.cat(BOB, "q/d.db/hush/out.csv") == SECRET
    assert "s3cret" in site.cat(BOB, "q/d.db/hush/out.sqlite")
    assert sorted(os.listdir(site.data.path)) == ["d.db", "open.csv"]


def test_jobs_sources_counters_and_others_errors_stay_the_owners(site):
    option, folder = folder_source(site.top)
    (folder / "t.csv").write_text(SECRET)
    mounted = site.start(option)
    job = Job(mounted, "[s]\nquery = dest/t.csv\n", "private")
    paths = ["q/@private.s/out.csv", "q/open.csv/join:@private.s,id/out.csv", "q/dest/out.csv"]
    paths += ["q/open.csv/join:dest%2Ft.csv,id/out.csv", "jobs/private/out/s.csv"]
    for path in paths:
        site.cat(BOB, path)
    assert job.status()["state"] == "new"
    for path in paths:
        assert "s3cret" in mounted.cat(path)
        assert "s3cret" not in site.cat(BOB, path)
    assert site.shell(BOB, "ls q") == "open.csv\n"
    changes = ["mkdir jobs/x", "echo rerun > jobs/private/ctl", "rm -r jobs/private", "touch jobs"]
    for script in [*changes, "ls jobs", "cd jobs", "stat jobs/private", "cat stats"]:
        assert DENIED in site.shell(BOB, script), script
    # What the owner has opened and hands over can be read.
    handed = 'setpriv --reuid 61002 --regid 61002 --clear-groups cat < "$1"'
    assert site.shell({}, handed, "jobs/private/out/s.csv") == SECRET

    for user, column in [(ANN, "of_ann"), (BOB, "of_bob"), ({}, "of_owner")]:
        site.cat(user, f"q/open.csv/{column}>1/count")
    for user, shown in [(ANN, 1), (BOB, 1), ({}, 3)]:
        assert site.cat(user, "errors").count("/of_") == shown


def test_progress_shows_nobody_elses_run(site):
    with write_database(site.data.path / "d.db") as database:
        database.execute(
            "CREATE VIEW v AS WITH RECURSIVE c(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM c)"
            " SELECT n FROM c WHERE n < 0"
        )
    mounted = site.start()
    with subprocess.Popen(["cat", mounted.root / "q/d.db/v/count"], cwd="/", **ANN) as reader:
        try:
            wait_until(lambda: "running" in site.cat(ANN, "q/d.db/v/progress"))
            assert site.cat(BOB, "q/d.db/v/progress") == "state idle\n"
        finally:
            reader.kill()


@pytest.mark.parametrize("lacking", ["setuid", "setgid"])
def test_a_mount_that_cannot_act_as_others_refuses_the_option(site, lacking):
    limited = ["setpriv", "--bounding-set", f"-{lacking}", "--inh-caps", f"-{lacking}", PROGRAM]
    done = run(*limited, "-o", "allow_other", site.data.path, site.top / "absent", check=False)
    assert done.returncode == 1 and b"cannot act as other users" in done.stderr


def test_one_users_queries_leave_a_place_for_anothers(site):
    mounted = site.start("threads=2")
    with cats([mounted.root / endless_join(site.data, n) for n in range(12)]):
        wait_until(lambda: mounted.stats()["running"] == 12)
        assert site.cat(ANN, "q/same.csv/sort:-n/head:1/out.csv") == "k,n\n1,99999\n"
        assert mounted.stats()["queued"] >= 4


def test_a_saved_query_reads_with_the_rights_of_whoever_asks(site):
    site.data.write("secret.csv", SECRET)
    site.data.write("report.sift", "secret.csv\ncols:hush\n")
    site.data.write("private.sift", "open.csv\nname!=s3cret\n")
    site.give("secret.csv")
    site.give("private.sift")
    site.start()
    assert site.cat(ANN, "q/report.sift/out.csv") == "hush\ns3cret\n"
    assert site.cat(ANN, "q/private.sift/count") == "1\n"
    for path in ["report.sift/out.csv", "report.sift/follow.csv", "private.sift/plan"]:
        assert DENIED in site.cat(BOB, f"q/{path}")
        assert site.cat(BOB, "error").startswith(f"q/{path}: ")
    assert site.cat(ANN, "error") == site.mount.cat("error") == ""
    assert site.shell(ANN, "head -2 q/report.sift/follow.csv") == "hush\ns3cret\n"
