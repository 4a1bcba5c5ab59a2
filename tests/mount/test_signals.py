"""SIGTERM, SIGINT and SIGHUP end a mount with status 0 and unmount it, whenever they come."""

import fcntl
import os
import signal
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest
from harness import PROGRAM, TIMEOUT, preloading, run, wait_until

each_ending = pytest.mark.parametrize(
    "ending", [signal.SIGTERM, signal.SIGINT, signal.SIGHUP], ids=lambda each: each.name
)
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="others mount through fusermount3")


@pytest.fixture
def root(tmp_path):
    (tmp_path / "mnt").mkdir()
    return tmp_path / "mnt"


def is_mounted(root):
    return f" {root} " in Path("/proc/self/mountinfo").read_text()


@contextmanager
def daemon_on(root, data, env=None, signals="--default-signal"):
    """A shell starts its background jobs, which these tests may be, with SIGINT ignored."""
    command = ["env", signals, *(f"{name}={value}" for name, value in (env or {}).items())]
    command += [PROGRAM, "-f", data.path, root]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as daemon:
        try:
            yield daemon
        finally:
            daemon.kill()
            run("fusermount3", "-uz", root, check=False)


def await_mount(daemon, root):
    wait_until(lambda: is_mounted(root) or daemon.poll() is not None)


def messages_at_a_clean_end(daemon, root):
    messages = daemon.communicate(timeout=30)[1]
    assert daemon.returncode == 0 and not is_mounted(root), messages
    return set(messages.splitlines())


def signalling(ending, moment):
    return {**preloading("signal"), "SIGNAL_NUMBER": int(ending), "SIGNAL_AT": moment}


@each_ending
@pytest.mark.parametrize(
    "moment",
    [
        "before flock",
        pytest.param("before mount", marks=needs_root),
        pytest.param("after mount", marks=needs_root),
        "before sem_wait",
    ],
)
def test_during_the_start(data, root, ending, moment):
    """It locks its state, mounts, and goes to sleep in libfuse's loop."""
    with daemon_on(root, data, signalling(ending, moment)) as daemon:
        assert messages_at_a_clean_end(daemon, root) == {f"signalled {moment}"}


@each_ending
def test_as_soon_as_the_mount_shows(data, root, ending):
    for _ in range(10):
        with daemon_on(root, data) as daemon:
            while not is_mounted(root):
                assert daemon.poll() is None
            daemon.send_signal(ending)
            assert not messages_at_a_clean_end(daemon, root)


@each_ending
def test_again_at_each_step_of_the_end(data, root, ending):
    with daemon_on(root, data, signalling(ending, "before pthread_join")) as daemon:
        await_mount(daemon, root)
        daemon.send_signal(ending)
        assert messages_at_a_clean_end(daemon, root) == {"signalled before pthread_join"}


def test_one_that_was_ignored_stays_so(data, root):
    data.write("a.csv", "n\n1\n")
    with daemon_on(root, data, signals="--ignore-signal=HUP") as daemon:
        await_mount(daemon, root)
        daemon.send_signal(signal.SIGHUP)
        assert run("cat", root / "q/count").stdout == b"1\n"
        daemon.terminate()
        assert not messages_at_a_clean_end(daemon, root)


def test_a_file_that_is_still_open_is_freed(mount):
    """Under ASan, a leak makes the status 1."""
    mounted, (reading, writing) = mount(), os.pipe()
    os.write(writing, bytes(fcntl.fcntl(writing, fcntl.F_GETPIPE_SZ)))
    with subprocess.Popen(["cat", mounted.root / "stats"], stdout=writing) as stuck:
        try:
            descriptor = f"/proc/{stuck.pid}/fd/3"
            wait_until(lambda: run("readlink", descriptor, check=False).stdout.endswith(b"stats\n"))
            mounted.daemon.terminate()
            assert mounted.daemon.wait(TIMEOUT) == 0
        finally:
            stuck.kill()
            os.close(reading)
            os.close(writing)
