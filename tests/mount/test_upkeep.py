"""Installing, starting from fstab, ending, and the usual trouble."""

import bz2
import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from harness import PROGRAM, PROJECT, TIMEOUT, preloading, run, wait_until
from job_harness import Gate, Job, processes_with, run_job
from manual import examples

ROWS = "n\n1\n"
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root")


def mount_lines(root):
    return [line for line in Path("/proc/mounts").read_text().splitlines() if f" {root} " in line]


def refusal(*arguments):
    done = run(PROGRAM, *arguments, check=False)
    assert done.returncode == 1
    return done.stderr.decode()


def make_into(stage, *words):
    make = ["make", "-sC", PROJECT, "-o", PROGRAM, f"BUILD={Path(PROGRAM).parent}"]
    run(*make, f"DESTDIR={stage}", *words, env={"MAKEFLAGS": ""}, umask=0o077)


def test_install_and_uninstall(tmp_path):
    stage = tmp_path / "a stage"
    make_into(stage, "PREFIX=/opt/s", "install")
    prefix = stage / "opt/s"
    data = prefix / "share/doc/siftfs/docs/examples/data"
    assert run(prefix / "bin/siftfs", "query", data, "hosts.csv/count").stdout == b"3\n"
    assert (prefix / "share/man/man1/siftfs.1").is_file()
    assert all(path.stat().st_mode & 0o004 for path in stage.rglob("*"))
    make_into(stage, "PREFIX=/opt/s", "uninstall")
    assert [path for path in stage.rglob("*") if not path.is_dir() or "siftfs" in path.name] == []


def test_an_installed_copy_runs_the_examples_of_the_readme(tmp_path):
    """With only what install.md says of where the data is."""
    make_into(tmp_path, "PREFIX=/usr", "install")
    blocks = re.findall(r"```sh\n(.*?)```", (PROJECT / "docs/install.md").read_text(), re.DOTALL)
    (block,) = [each for each in blocks if "mkdir mnt" in each]
    *start, end = block.replace("/usr/", f"{tmp_path}/usr/").splitlines()
    env = {"PATH": f"{tmp_path}/usr/bin:{os.environ['PATH']}"}
    shown = list(examples("README.md"))
    assert shown
    try:
        run("sh", "-ec", "\n".join(start), cwd=tmp_path, env=env)
        for command, output in shown:
            assert run("sh", "-c", command, cwd=tmp_path, env=env).stdout.decode() == output
        run("sh", "-c", end, cwd=tmp_path)
    finally:
        run("fusermount3", "-uz", tmp_path / "mnt", check=False)


def complete(line, cwd):
    script = '. "$0"; COMP_LINE=$1 COMP_POINT=${#1}; _siftfs siftfs "${1##*[ =]}"'
    script += '; printf "%s\\n" "${COMPREPLY[@]}"'
    done = run("bash", "-c", script, PROJECT / "scripts/completion.bash", line, cwd=cwd)
    return done.stdout.decode().split()


def test_completion(data, tmp_path):
    data.write("logs/a.csv", ROWS)
    assert complete("siftfs qu", tmp_path) == ["query"]
    assert complete("siftfs -o ro,th", tmp_path) == ["ro,threads="]
    assert complete("siftfs -o ro,state=da", tmp_path) == ["data/"]
    assert complete("siftfs query -o ro data logs/a", tmp_path) == ["logs/a.csv/"]
    assert complete("siftfs query data logs/sc", tmp_path) == ["logs/schema"]


def test_every_option_in_the_help_is_in_the_manuals_and_the_completion(tmp_path):
    assert re.fullmatch(rb"siftfs \d+\.\d+\.\d+\n", run(PROGRAM, "--version").stdout)
    options = re.findall(r"^  -o ([a-z_]+=?)", run(PROGRAM, "--help").stdout.decode(), re.MULTILINE)
    assert len(options) >= 8
    assert set(options) <= set(complete("siftfs -o ", tmp_path))
    for page in ["siftfs.1", "install.md"]:
        text = (PROJECT / "docs" / page).read_text()
        assert [option for option in options if option not in text] == []


@needs_root
def test_the_fstab_example_mounts_once(data, tmp_path):
    data.write("a.csv", ROWS)
    root, table = tmp_path / "mnt", tmp_path / "fstab"
    root.mkdir()
    line = (PROJECT / "docs/examples/admin/fstab").read_text().splitlines()[-1]
    line = line.replace("/var/", f"{tmp_path}/").replace("/mnt/data", str(root))
    line = line.replace("nofail", "defaults,ro,noexec,nodiratime,_netdev,x-systemd.automount")
    _, _, kind, options, _, _ = line.split()
    assert kind == "fuse.siftfs"
    helper = ["mount.fuse3", data.path, root, "-o", options, "-t", kind]
    run(*helper, env={"PATH": f"{Path(PROGRAM).parent}:/usr/sbin:/sbin:{os.environ['PATH']}"})
    try:
        table.write_text(line.replace("/srv/data", str(data.path)) + "\n")
        assert b"already mounted" in run("mount", "-av", "-T", table, env={"LC_ALL": "C"}).stdout
        (mounted,) = mount_lines(root)
        assert {"ro", "nosuid", "nodev", "noexec"} <= set(mounted.split()[3].split(","))
        assert run("cat", root / "q/count").stdout == b"1\n"
    finally:
        run("umount", "-l", root)


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_a_signal_leaves_no_mount_reader_or_command(data, mount, tmp_path, ending):
    data.write("a.csv", ROWS)
    mounted = mount(env={"MARK": str(tmp_path)})
    gate = Gate(tmp_path / "gate")
    job = Job(mounted, f"[s]\nquery = a.csv\nmap = {gate.command}; cat\n")
    job.start()
    gate.await_command()
    scripts = ["exec cat wait", "exec 3< job 4< out/s.csv", "exec cat ../../q/@j.s/count"]
    readers = [subprocess.Popen(["sh", "-c", f'cd "$0"; {each}', job.path]) for each in scripts]
    waits = [Path(f"/proc/{reader.pid}/cwd") for reader in readers]
    wait_until(lambda: all(str(wait.readlink()).startswith(str(job.path)) for wait in waits))
    assert job.status()["state"] == "running"
    mounted.daemon.send_signal(ending)
    assert mounted.daemon.wait(30) == (0 if ending == signal.SIGTERM else -ending)
    assert all(reader.wait(TIMEOUT) != 0 for reader in readers)
    wait_until(lambda: not mounted.is_mounted() and not processes_with(f"MARK={tmp_path}"))
    gate.open()
    job.mount = mount()
    assert job.status()["state"] == "killed"
    assert job.succeed() == {"s"}


@pytest.mark.parametrize("count", [1, 64])
def test_no_thread_that_has_replied_outlives_the_session(data, mount, capfd, count):
    """A reader that outruns its stream is answered by the pool; many use every session thread."""
    text = "n\n" + "".join(f"{n}\n" for n in range(1_000_000 // count))
    data.write("a.csv.bz2", bz2.compress(text.encode(), 1))
    mounted = mount(env={**preloading("slow_exit"), "SIFTFS_TASK_BYTES": "16K"})
    paths = [mounted.root / f"q/a.csv.bz2/n>{n}/out.csv" for n in range(count)]
    readers = [subprocess.Popen(["cat", path], stdout=subprocess.DEVNULL) for path in paths]
    assert [reader.wait(TIMEOUT) for reader in readers] == [0] * len(paths)
    mounted.close()
    assert mounted.daemon.returncode == 0
    assert "every replier has exited" in capfd.readouterr().err


def test_a_dead_mount_that_was_left_is_cleared_by_the_next(data, mount):
    data.write("a.csv", ROWS)
    daemon, root = (first := mount()).daemon, first.root
    (sweeper,) = Path(f"/proc/{daemon.pid}/task/{daemon.pid}/children").read_text().split()
    os.kill(int(sweeper), signal.SIGKILL)
    daemon.kill()
    daemon.wait(TIMEOUT)
    assert "not connected" in first.failure("README")
    run(PROGRAM, data.path, f"{root}/")
    try:
        assert first.cat("q/count") == "1\n" and len(mount_lines(root)) == 1
    finally:
        run("fusermount3", "-uz", root)


def test_a_busy_mount_point_is_refused(data, mount):
    root = mount().root
    assert "is busy with another mount" in refusal(data.path, root)
    assert len(mount_lines(root)) == 1


def test_a_mount_may_hide_neither_its_inputs_nor_its_state(data, tmp_path):
    assert "would hide the input folder" in refusal(data.path, data.path)
    assert "would hide the input folder" in refusal(data.path, tmp_path)
    (root := tmp_path / "m").mkdir()
    assert "would hide the state folder" in refusal("-o", f"state={root}/s", data.path, root)
    assert "is an input folder" in refusal("-o", f"cache={data.path}", data.path, root)


@needs_root
def test_without_the_device_the_message_points_to_query(data, tmp_path):
    hide_device = ["unshare", "-m", "sh", "-c", 'mount -t tmpfs none /dev && exec "$@"', "sh"]
    done = run(*hide_device, PROGRAM, data.path, tmp_path / "absent", check=False)
    assert done.returncode == 1
    assert b"no access to /dev/fuse" in done.stderr and b"siftfs query" in done.stderr


def test_links_into_the_mount_or_its_state_are_no_inputs(data, mount):
    data.write("a.csv", ROWS)
    mounted = mount(root=data.path / "mnt", state=data.path / "state")
    job = Job(mounted, "[s]\nquery = .\n")
    job.succeed()
    (output,) = mounted.state.rglob("s.csv")
    links = {
        "self.csv": "mnt/q/self.csv",
        "plain.csv": "mnt/data/plain.csv",
        "view.csv": mounted.root / "q/n>0/out.csv",
        "chain.csv": "view.csv",
        "job.csv": "mnt/jobs/j/out/s.csv",
        "kept.csv": output,
        "q.db": "mnt/q/out.sqlite",
        "folder": "mnt/data",
        "top": "../data/mnt/",
    }
    for name, target in links.items():
        (data.path / name).symlink_to(target)
    for name in [*links, "mnt", "state"]:
        for tree in ["q", "data"]:
            assert "No such file" in mounted.failure(f"{tree}/{name}")
    assert mounted.cat("q/out.csv") == mounted.cat("q/read:format=csv/out.csv") == ROWS
    assert run("ls", "-A", mounted.root / "data").stdout == b"a.csv\n"
    side = output.relative_to(data.path).as_posix().replace("/", "%2F")
    assert mounted.cat(f"q/a.csv/join:{side},n/error") != ""
    assert job.succeed() == set()
    job.succeed("rerun")
    assert job.read("out/s.csv") == ROWS


def test_a_mount_inside_the_inputs_is_no_input_to_other_commands(data, mount, tmp_path):
    data.write("a.csv", ROWS)
    mount(root=data.path / "mnt")
    assert data.text("out.csv") == ROWS
    run_job(data, "[s]\nquery = .\n")
    assert (tmp_path / "out/s.csv").read_text() == ROWS
    assert mount(root=data.path / "second", state=tmp_path / "other").cat("q/out.csv") == ROWS


def test_links_that_lead_elsewhere_are_followed(data, mount, tmp_path):
    (scratch := tmp_path / "scratch").mkdir()
    shutil.copy2(data.write("d/a.csv", ROWS), scratch)
    (data.path / "far.csv").symlink_to(scratch / "a.csv")
    (data.path / "d/up").symlink_to("../d/")
    (data.path / "near.csv").symlink_to("d/up/up/../far.csv")
    mounted = mount(f"cache={scratch}")
    assert mounted.cat("q/cols:_file/out.csv") == "_file\nd/a.csv\nfar.csv\nnear.csv\n"
    assert mounted.cat("q/d/up/up/out.csv") == ROWS
    (data.path / "ring.csv").symlink_to("ring.csv")
    assert "ring.csv is a link that leads to no file" in mounted.cat("q/error")
