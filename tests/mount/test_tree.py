"""The mount's files, its messages, and the command line."""

import os
import re
import stat
import sys

import pytest
from harness import PROGRAM, run, wait_until

HOSTS = "host,cpu\nweb-1,70\nweb-2,20\n"


def test_mounting_returns_when_the_mount_answers(data, tmp_path):
    data.write("a.csv", HOSTS)
    root = tmp_path / "m"
    root.mkdir()
    run(PROGRAM, data.path, root)
    try:
        assert run("cat", root / "q/cpu>50/out.tsv").stdout == b"host\tcpu\nweb-1\t70\n"
    finally:
        run("fusermount3", "-uz", root)
    for home in ("xdg-state", "xdg-cache"):
        (folder,) = (tmp_path / home / "siftfs").iterdir()
        assert stat.S_IMODE(folder.stat().st_mode) == 0o700


@pytest.mark.parametrize(
    "arguments",
    [[], ["query", "."], ["-o", "threads=0", "a", "b"], ["-o", "memory=lots", "a", "b"], ["-x"]],
)
def test_bad_usage_exits_with_2(arguments):
    done = run(PROGRAM, *arguments, check=False)
    assert (done.returncode, done.stdout) == (2, b"")
    assert b"usage:" in done.stderr


def test_a_state_folder_serves_one_mount(data, mount, tmp_path):
    state = mount().state
    (tmp_path / "second").mkdir()
    done = run(PROGRAM, "-o", f"state={state}", data.path, tmp_path / "second", check=False)
    assert done.returncode == 1 and b"in use by another mount" in done.stderr


def test_several_folders_appear_by_name(data, mount):
    data.write("x/a.csv", "n\n1\n")
    data.write("y/b.csv", "n\n2\n")
    mounted = mount(folders=[data.path / "x", data.path / "y"])
    assert mounted.cat("q/cols:_file,n/out.csv") == "_file,n\nx/a.csv,1\ny/b.csv,2\n"
    assert mounted.cat("data/y/b.csv") == "n\n2\n"


def test_the_inputs_cannot_be_changed(data, mount):
    file = data.write("a.csv", HOSTS)
    root = mount().root
    for command in ["echo x >> data/a.csv", "rm data/a.csv", "mkdir q/x", "echo x > q/out.csv"]:
        assert run("sh", "-c", f'cd "$0" && {command}', root, check=False).returncode != 0
    assert file.read_text() == HOSTS


def test_the_examples_in_the_mounts_readme_work(data, mount):
    data.write("logs/it's here.csv", "Body Mass (g),island\n3750,Dream\n3800,Biscoe\n")
    commands = re.findall(r"^ +((?:cat|ls) .*)$", mount().cat("README"), re.MULTILINE)
    assert len(commands) >= 4
    for command in commands:
        assert run("sh", "-c", command).stdout, command


def test_a_result_is_reused_until_an_input_changes(data, mount):
    data.write("a.csv", HOSTS)
    mounted = mount()
    assert [mounted.cat("q/cpu>50/count") for _ in range(3)] == ["1\n"] * 3
    assert mounted.stats()["queries_run"] == 1
    assert "cached count" in mounted.cat("q/cpu>50/plan")
    data.write("b.csv", HOSTS)
    assert mounted.cat("q/cpu>50/count") == "2\n"


def test_a_same_size_rewrite_shows_at_the_very_next_open(data, mount):
    file = data.write("a.csv", "n\n100\n")
    code = """
import os, sys
for n in range(101, 200):
    with open(sys.argv[1], "r+") as file:
        file.write(f"n\\n{n}\\n")
    os.utime(sys.argv[1], (1e9, 1e9))
    assert open(sys.argv[2]).read() == f"n\\n{n}\\n", n
"""
    run(sys.executable, "-c", code, file, mount().root / "q/out.csv")


def test_an_open_result_never_changes(data, mount):
    file = data.write("a.csv", "n\n1\n")
    script = 'exec 3< "$1"; printf "n\\n22\\n" > "$0"; cat "$1"; cat <&3'
    assert run("sh", "-c", script, file, mount().root / "q/out.csv").stdout == b"n\n22\nn\n1\n"


def test_failures_name_the_place_the_cause_and_the_way_out(data, mount):
    data.write("logs/a.csv", HOSTS + "web-3,#DIV/0!\n")
    mounted = mount()
    assert mounted.cat("q/cpu>50/error") == ""
    assert "Invalid argument" in mounted.failure("q/cpu>50/out.csv")
    message = (
        'logs/a.csv:4: column "cpu" holds "#DIV/0!" where a number is needed; '
        "read:bad=skip leaves such rows out\n"
    )
    assert mounted.cat("q/cpu>50/error") == message
    assert mounted.cat("q/cpu>50/progress") == "state failed\n"
    assert "q/cpu>50/out.csv" in mounted.cat("errors") and message in mounted.cat("errors")
    assert mounted.cat("q/cpuu>50/error") == 'no column "cpuu"; did you mean "cpu"?\n'
    assert "No such file" in mounted.failure("q/nothing/out.csv")
    assert mounted.cat("q/read:bad=skip/cpu>50/count") == "1\n"
    data.write("logs/a.csv", HOSTS)
    assert mounted.cat("q/cpu>50/error") == ""


def test_plan_error_and_progress_scan_nothing(data, mount):
    data.write("a.csv", HOSTS)
    data.write("b.csv", "name\nx\n")
    mounted = mount()
    plan = mounted.cat("q/cpu>50/plan")
    assert "read a.csv" in plan and "pass over b.csv: its header" in plan
    assert mounted.cat("q/cpu>50/progress") == "state idle\n"
    assert mounted.cat("q/cpu>50/error") == ""
    assert mounted.stats()["bytes_parsed"] == 0


def test_an_input_named_like_a_leaf_is_reached_by_files(data, mount):
    data.write("out.csv", "n\n1\n")
    data.write("z.csv", "n\n2\n")
    mounted = mount()
    assert mounted.cat("q/out.csv") == "n\n1\n2\n"
    assert mounted.cat("q/files:out.csv/out.csv") == "n\n1\n"


def test_a_mount_state_and_cache_inside_the_inputs_are_no_inputs(data, mount):
    data.write("a.csv", HOSTS)
    mounted = mount(f"cache={data.path}/cache", root=data.path / "mnt", state=data.path / "state")
    os.symlink("mnt/q/out.csv", data.path / "loop.txt")
    for _ in range(2):
        assert mounted.cat("q/files:*.csv/read:format=csv/out.csv") == HOSTS
    assert run("ls", mounted.root / "q").stdout == b"a.csv\n"
    assert "a.csv" in run("find", mounted.root).stdout.decode()


def test_a_termination_signal_unmounts(data, mount):
    mounted = mount()
    mounted.daemon.terminate()
    assert mounted.daemon.wait(30) == 0
    wait_until(lambda: not mounted.is_mounted())
