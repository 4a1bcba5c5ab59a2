import pytest
from harness import Folder, Mount
from load_site import LoadSite


@pytest.fixture(autouse=True)
def private_home(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "xdg-state"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "xdg-cache"))


@pytest.fixture
def data(tmp_path):
    """An empty input folder."""
    (tmp_path / "data").mkdir()
    return Folder(tmp_path / "data")


@pytest.fixture
def mount(tmp_path, data):
    """Call it to mount `data`. A second call, after close() or kill(), has the same state."""
    mounts = []

    def start(options="", folders=None, root=None, state=None, **arguments):
        root, state = root or tmp_path / "mount", state or tmp_path / "state"
        mounts.append(Mount(folders or [data.path], root, state, options, **arguments))
        return mounts[-1]

    yield start
    for each in mounts:
        each.close()


@pytest.fixture
def loader(tmp_path, data):
    return LoadSite(tmp_path)
