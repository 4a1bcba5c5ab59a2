import uuid

import pytest
from hbase import hbase_server
from hdfs import hdfs_server
from mariadb import MariaDB
from minio import minio_server
from mysql import MySQL
from postgres import Postgres
from sql_site import SqlSite


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as server:
        yield server


@pytest.fixture(scope="session")
def mariadb():
    with MariaDB() as server:
        yield server


@pytest.fixture(scope="session")
def mysql():
    with MySQL() as server:
        yield server


@pytest.fixture(scope="session")
def hdfs(tmp_path_factory):
    with hdfs_server(tmp_path_factory.mktemp("hdfs")) as server:
        yield server


@pytest.fixture(scope="session")
def minio(tmp_path_factory):
    with minio_server(tmp_path_factory.mktemp("minio")) as server:
        yield server


@pytest.fixture
def root():
    """The test's own folder in HDFS or S3."""
    return uuid.uuid4().hex


@pytest.fixture(scope="session")
def hbase(tmp_path_factory):
    with hbase_server(tmp_path_factory.mktemp("hbase")) as server:
        yield server


@pytest.fixture(params=["postgres", "mariadb", "mysql"])
def site(request, tmp_path, data, monkeypatch):
    server = request.getfixturevalue(request.param)
    monkeypatch.setattr(server, "database", "scratch")
    server.empty_database()
    site = SqlSite(tmp_path, server)
    yield site
    site.relay.close()
