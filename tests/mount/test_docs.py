"""Each `console` block in the manual prints what it shows."""

import os
import re
import tempfile
from pathlib import Path

import pytest
from harness import PROJECT, run
from manual import check_page

TOPICS = ["queries", "windows", "zones", "clients", "csv", "recipes"]


@pytest.mark.parametrize("page", ["README.md", *(f"docs/{topic}.md" for topic in TOPICS)])
def test_examples(mount, tmp_path, page):
    mount(folders=[PROJECT / "docs/examples/data"], root=tmp_path / "mnt")
    check_page(page, tmp_path)


def test_values(mount, tmp_path):
    mount(folders=[PROJECT / "docs/examples/values"], root=tmp_path / "mnt")
    check_page("docs/values.md", tmp_path)


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as another user")
def test_the_tour():
    """It mounts for itself, in a folder that is open to other users as pytest's are not."""
    mask = os.umask(0o022)
    with tempfile.TemporaryDirectory(dir="/tmp") as name:
        folder = Path(name)
        folder.chmod(0o755)
        try:
            check_page("docs/tour.md", folder)
        finally:
            os.umask(mask)
            run("fusermount3", "-uz", folder / "mnt", check=False)
        assert (folder / "rates.svg").read_text() == (PROJECT / "docs/rates.svg").read_text()


def anchors(page):
    prose = re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)
    headings = re.findall(r"^#+ (.*)", prose, re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


@pytest.mark.parametrize(
    "page",
    [PROJECT / "README.md", PROJECT / "CHANGELOG.md", *sorted(PROJECT.glob("docs/*.md"))],
    ids=lambda page: page.name,
)
def test_links_lead_somewhere(page):
    for link in re.findall(r"\]\((?!https?:)([^)]+)", page.read_text()):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link
