"""The `console` blocks of the manual: commands after "$ " and "> ", and what they print."""

import os
import re
import sys
from pathlib import Path

from harness import PROGRAM, PROJECT, run

EXAMPLE = re.compile(r"^\$ (.*\n(?:> .*\n)*)((?:(?!\$ |```).*\n)*)", re.MULTILINE)
# The tests that use it run as root.
SUDO = 'sudo() { if [ "$1" = -u ]; then runuser -u "$2" -- "${@:3}"; else "$@"; fi; }'


def examples(page):
    for block in re.findall(r"```console\n(.*?)```", (PROJECT / page).read_text(), re.DOTALL):
        for command, shown in EXAMPLE.findall(block):
            yield command.replace("\n> ", "\n"), shown


def output_of(command, folder):
    script = f'siftfs() {{ "$0" "$@"; }}; {SUDO}; exec 2>&1; {command}'
    env = {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    return run("bash", "-c", script, PROGRAM, cwd=folder, env=env, check=False).stdout.decode()


def check_page(page, folder):
    (folder / "docs").symlink_to(PROJECT / "docs")
    assert list(examples(page))
    for command, shown in examples(page):
        assert output_of(command, folder) == shown, command
