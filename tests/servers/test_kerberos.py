"""A real KDC, with an HDFS and an HBase that are secured by it."""

import shutil

import pytest
from hadoop_user import User, numbered_csv
from harness import run
from kdc import kdc_server
from secured import secured_hbase, secured_hdfs

pytestmark = pytest.mark.xdist_group("s3")


@pytest.fixture(scope="module")
def kdc(tmp_path_factory):
    with kdc_server(tmp_path_factory.mktemp("kdc")) as server:
        yield server


@pytest.fixture(scope="module", params=["webhdfs", "hbase+http"])
def address(request, tmp_path_factory, kdc):
    start = secured_hdfs if request.param == "webhdfs" else secured_hbase
    with start(tmp_path_factory.mktemp("secured"), kdc) as port:
        yield f"{request.param}://localhost:{port}"


@pytest.fixture
def user(data, tmp_path):
    return User(data, tmp_path)


def round_trip(user, address, root, env):
    is_hdfs = address.startswith("webhdfs")
    text = numbered_csv(100_000 if is_hdfs else 3000)
    user.data.write("a.csv", text)
    place, keys = (
        (f"s/{root}/t.csv", {}) if is_hdfs else (f"s/t{root}", {"key": "id", "family": "d"})
    )
    for mode in ("create", "replace"):
        run(*user.command("a.csv", place, mode=mode, **keys), env=env)
    assert (
        user.text(place, env=env | {"SIFTFS_TASK_BYTES": "200K"}).split("\n", 1)[1]
        == text.split("\n", 1)[1]
    )


def test_a_ticket_needs_no_setting(user, address, kdc, root):
    user.source("s", address)
    round_trip(user, address, root, kdc.log_in("etl"))


def test_a_keytab_leaves_no_ticket_and_stays_hidden(user, address, kdc, root, mount):
    keytab = shutil.copy(kdc.keytab("etl"), user.data.path)
    user.source("s", address, keytab=keytab)
    round_trip(user, address, root, kdc.environment())
    assert not (kdc.folder / "none.tickets").exists()
    assert run("ls", mount(user.options).root / "data").stdout == b"a.csv\n"


def test_with_neither_the_message_says_what_to_do(user, address, kdc):
    user.source("s", address)
    assert "get a ticket with kinit, or give the source a keytab" in user.failure(
        "s/x/count", env=kdc.environment()
    )
    user.source("s", address.replace("//", "//guest@"), keytab=kdc.keytab("etl"))
    assert "check the keytab" in user.failure("s/x/count", env=kdc.environment())
    user.source("s", address.replace("localhost", "127.0.0.1"), keytab=kdc.keytab("etl"))
    assert "as the server's principal has it" in user.failure("s/x/count", env=kdc.environment())


@pytest.mark.parametrize("address", ["webhdfs"], indirect=True)
def test_each_source_has_its_own_user(user, address, kdc, root):
    user.data.write("a.csv", numbered_csv(3))
    for name in ("etl", "guest"):
        user.source(name, f"{address}/{root}", keytab=kdc.keytab(name))
    env = kdc.log_in("guest")
    run(*user.command("a.csv", "etl/t.csv"), env=env)
    refused = run(*user.command("etl/t.csv", "guest/u.csv"), env=env, check=False).stderr.decode()
    assert "Permission denied: user=guest" in refused and "delegation" not in refused
