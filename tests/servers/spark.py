"""A standalone Spark cluster on loopback: a master and two workers, from the pyspark package."""

import json
import os
import signal
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyspark
from jvm import START_SECONDS, free_ports, request

HOME = Path(pyspark.__file__).parent
# These JVMs are short-lived and share few cores, so they are set to start fast.
QUICK_JVM = "-XX:+UseSerialGC -XX:TieredStopAtLevel=1 -XX:-UsePerfData"


@dataclass
class Spark:
    master: str
    web_port: int
    folder: Path
    environment: dict[str, str]
    """What a client needs: it finds Spark, and settings that keep it on loopback."""
    workers: list["subprocess.Popen[bytes]"]

    def state(self) -> Any:
        return json.loads(request("GET", f"http://127.0.0.1:{self.web_port}/json/"))

    def configure(self, settings: Mapping[str, str]) -> None:
        """Adds to spark-defaults.conf, where a later line wins."""
        with (self.folder / "spark-defaults.conf").open("a") as file:
            file.writelines(f"{name} {value}\n" for name, value in settings.items())

    def kill_worker(self, number: int) -> None:
        """As if its machine were lost: its executors and their tasks go with it."""
        _kill(self.workers[number])


def _kill(daemon: "subprocess.Popen[bytes]") -> None:
    """Ends its whole session, since Spark's Python workers have process groups of their own."""
    if daemon.returncode is not None:
        return
    os.killpg(daemon.pid, signal.SIGKILL)
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(ProcessLookupError):
            if os.getsid(int(process.name)) == daemon.pid:
                os.kill(int(process.name), signal.SIGKILL)
    daemon.wait()


@contextmanager
def spark_cluster(
    folder: Path, jvm_options: str = QUICK_JVM, own_variables: Mapping[str, str] | None = None
) -> Iterator[Spark]:
    """Each worker has one core and `own_variables`. Drivers and executors get `jvm_options`."""
    folder.mkdir(parents=True, exist_ok=True)
    port, web_port = free_ports(2)
    environment = {
        "SPARK_HOME": str(HOME),
        "SPARK_CONF_DIR": str(folder),
        "SPARK_LOCAL_IP": "127.0.0.1",
        "SPARK_LOCAL_DIRS": str(folder / "local"),
        "PYSPARK_PYTHON": sys.executable,
    }
    spark = Spark(f"spark://127.0.0.1:{port}", web_port, folder, environment, [])
    spark.configure(
        {
            "spark.ui.enabled": "false",
            "spark.master.rest.enabled": "false",
            "spark.driver.host": "127.0.0.1",
            "spark.driver.extraJavaOptions": jvm_options,
            "spark.executor.extraJavaOptions": jvm_options,
            "spark.scheduler.minRegisteredResourcesRatio": "1",
            "spark.cores.max": "2",
            "spark.shuffle.io.maxRetries": "0",
        }
    )
    with ExitStack() as stack:
        log = stack.enter_context((folder / "log").open("wb"))

        def start(name: str, *arguments: str) -> "subprocess.Popen[bytes]":
            daemon = subprocess.Popen(
                [f"{HOME}/bin/spark-class", f"org.apache.spark.deploy.{name}"]
                + ["--host", "127.0.0.1", *arguments],
                env={
                    **os.environ,
                    **environment,
                    "SPARK_DAEMON_JAVA_OPTS": QUICK_JVM,
                    **(own_variables or {}),
                },
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd=folder,
                start_new_session=True,
            )
            stack.callback(_kill, daemon)
            return daemon

        def await_workers(count: int) -> None:
            deadline = time.monotonic() + START_SECONDS
            while master.poll() is None and time.monotonic() < deadline:
                with suppress(OSError, ValueError):
                    if spark.state()["aliveworkers"] == count:
                        return
                time.sleep(0.2)
            raise RuntimeError(f"Spark did not start:\n{(folder / 'log').read_text()[-4000:]}")

        master = start("master.Master", "--port", str(port), "--webui-port", str(web_port))
        await_workers(0)
        for number in range(2):
            options = ["--cores", "1", "--memory", "2g", "--webui-port", "0"]
            options += ["--work-dir", str(folder / f"worker-{number}"), spark.master]
            spark.workers.append(start("worker.Worker", *options))
        await_workers(2)
        yield spark
