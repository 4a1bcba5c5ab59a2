"""Each `console` block in the manual prints what it shows, on the example data."""

import re

import pytest
from harness import PROGRAM, PROJECT, run

PAGES = ["README.md", "docs/tour.md", "docs/queries.md", "docs/csv.md", "docs/recipes.md"]


def examples(page):
    for block in re.findall(r"```console\n(.*?)```", (PROJECT / page).read_text(), re.DOTALL):
        for example in re.split(r"^\$ ", block, flags=re.MULTILINE)[1:]:
            yield example.split("\n", 1)


@pytest.mark.parametrize("page", PAGES)
def test_examples(mount, tmp_path, page):
    root = mount(folders=[PROJECT / "docs/examples/data"], root=tmp_path / "mnt").root
    (tmp_path / "docs").symlink_to(PROJECT / "docs")
    assert list(examples(page))
    for command, shown in examples(page):
        script = f'siftfs() {{ "$0" "$@"; }}; exec 2>&1; {command}'
        done = run("bash", "-c", script, PROGRAM, cwd=root.parent, check=False)
        assert done.stdout.decode() == shown, command


@pytest.mark.parametrize(
    "page", [PROJECT / "README.md", *sorted(PROJECT.glob("docs/*.md"))], ids=lambda page: page.name
)
def test_links_lead_somewhere(page):
    for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text()):
        assert (page.parent / target).exists(), target
