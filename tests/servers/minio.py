"""A real MinIO on loopback, which scripts/dependencies puts in build/minio."""

import json
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import boto3
from botocore.config import Config
from jvm import free_ports, request

PROGRAM = Path(__file__).resolve().parents[2] / "build/minio/bin/minio"
KEY, SECRET, REGION, BUCKET = "etl-key", "s3cret/and+more=", "eu-test-1", "lake"


@dataclass
class Minio:
    port: int
    secret_file: Path

    def client(self, service: str = "s3") -> Any:
        """It shares no code with siftfs."""
        return boto3.Session(KEY, SECRET, region_name=REGION).client(
            service, endpoint_url=f"http://127.0.0.1:{self.port}", config=Config(proxies={})
        )

    def keys(self, port: int | None = None) -> dict[str, object]:
        """What a sources file says beside the url."""
        endpoint = f"http://127.0.0.1:{port or self.port}"
        return {"endpoint": endpoint, "region": REGION, "password_file": self.secret_file}

    def temporary_keys(self, *actions: str) -> dict[str, str]:
        """The variables of a new session that may do only that."""
        rights = {"Effect": "Allow", "Action": actions, "Resource": "arn:aws:s3:::*"}
        policy = json.dumps({"Version": "2012-10-17", "Statement": [rights]})
        role = self.client("sts").assume_role(
            RoleArn="arn:x:ignored:by:minio", RoleSessionName="test", Policy=policy
        )["Credentials"]
        return {
            "AWS_ACCESS_KEY_ID": role["AccessKeyId"],
            "AWS_SECRET_ACCESS_KEY": role["SecretAccessKey"],
            "AWS_SESSION_TOKEN": role["SessionToken"],
        }

    def url(self, prefix: str) -> str:
        return f"s3://{KEY}@{BUCKET}/{prefix}"


@contextmanager
def minio_server(folder: Path) -> Iterator[Minio]:
    folder.mkdir(parents=True, exist_ok=True)
    (port,) = free_ports(1)
    server = Minio(port, folder / "secret")
    server.secret_file.touch(0o600)
    server.secret_file.write_text(SECRET + "\n")
    environment = {
        **dict.fromkeys(["MINIO_UPDATE", "MINIO_BROWSER", "MINIO_CALLHOME_ENABLE"], "off"),
        "MINIO_ROOT_USER": KEY,
        "MINIO_ROOT_PASSWORD": SECRET,
        "MINIO_SITE_REGION": REGION,
        "MINIO_CI_CD": "on",  # or it reserves gigabytes
        "HOME": str(folder),
    }
    command = [
        str(PROGRAM),
        "server",
        "--quiet",
        "--address",
        f"127.0.0.1:{port}",
        str(folder / "data"),
    ]
    with (
        (folder / "log").open("wb") as log,
        subprocess.Popen(command, env=environment, stdout=log, stderr=log) as process,
    ):
        try:
            for _ in range(1200):
                try:
                    request("GET", f"http://127.0.0.1:{port}/minio/health/cluster")
                    break
                except OSError:
                    assert process.poll() is None, (folder / "log").read_text()
                    time.sleep(0.05)
            server.client().create_bucket(Bucket=BUCKET)
            yield server
        finally:
            process.kill()
