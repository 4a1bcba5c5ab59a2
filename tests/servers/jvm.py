"""Fetches and runs the Java servers in java/NAME/, each a pom.xml and a Server.java."""

import fcntl
import hashlib
import shutil
import socket
import subprocess
import time
import urllib.request
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from xml.sax.saxutils import escape

HERE = Path(__file__).resolve().parent
BUILD = HERE.parents[1] / "build/servers"
COPY_JARS = "org.apache.maven.plugins:maven-dependency-plugin:3.6.1:copy-dependencies"
OPENED = ["java.nio", "sun.nio.ch", "java.lang", "java.lang.reflect", "java.util"]
OPENED += ["java.util.concurrent", "java.io", "jdk.internal.ref", "jdk.internal.misc"]
START_SECONDS = 240
DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def install(name: str) -> str:
    """Fetches the jars and compiles the server, once. Returns its class path."""
    source = HERE / "java" / name
    digest = hashlib.sha256(b"".join(file.read_bytes() for file in sorted(source.iterdir())))
    home = BUILD / f"{name}-{digest.hexdigest()[:12]}"
    class_path = f"{home}:{home}/*"
    BUILD.mkdir(parents=True, exist_ok=True)
    with open(BUILD / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (home / "Server.class").exists():
            home.mkdir(exist_ok=True)
            shutil.copy(source / "pom.xml", home)
            options = [f"-Dmaven.repo.local={BUILD}/maven", f"-DoutputDirectory={home}"]
            maven = ["mvn", "-B", "-q", "-f", f"{home}/pom.xml", *options, COPY_JARS]
            subprocess.run(maven, check=True, timeout=900)
            javac = ["javac", "-proc:none", "-cp", class_path, "-d", str(home)]
            subprocess.run([*javac, str(source / "Server.java")], check=True, timeout=300)
    return class_path


def free_ports(count: int) -> list[int]:
    with ExitStack() as stack:
        held = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [each.getsockname()[1] for each in held]


def write_site(file: Path, settings: Mapping[str, object]) -> None:
    lines = [
        f"<property><name>{name}</name><value>{escape(str(value))}</value></property>"
        for name, value in settings.items()
    ]
    file.write_text("\n".join(["<configuration>", *lines, "</configuration>"]))


def request(
    method: str, url: str, body: bytes | None = None, headers: Mapping[str, str] | None = None
) -> bytes:
    """The body of a successful reply. Raises OSError for any other."""
    asked = urllib.request.Request(url, body, dict(headers or {}), method=method)
    with DIRECT.open(asked, timeout=120) as reply:
        return bytes(reply.read())


@contextmanager
def java_server(
    name: str,
    folder: Path,
    arguments: Sequence[str],
    check: Callable[[], object],
    options: Sequence[str] = (),
) -> Iterator["subprocess.Popen[str]"]:
    """Yields once `check` raises no OSError. The server also ends if this process dies."""
    command = ["java", "-Xmx2g", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData"]
    command += [f"--add-opens=java.base/{package}=ALL-UNNAMED" for package in OPENED]
    command += ["-Djava.net.preferIPv4Stack=true", f"-Djava.io.tmpdir={folder}"]
    command += [*options, "-cp", f"{folder}:{install(name)}", "Server", *arguments]
    pipe, log_file = subprocess.PIPE, folder / "log"
    with (
        open(log_file, "w") as log,
        subprocess.Popen(
            command, stdin=pipe, stdout=pipe, stderr=log, text=True, cwd=folder
        ) as java,
    ):
        try:
            deadline = time.monotonic() + START_SECONDS
            while not _passes(check):
                if java.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError(f"{name} did not start:\n{log_file.read_text()[-4000:]}")
                time.sleep(0.2)
            yield java
        finally:
            java.kill()


def tell(java: "subprocess.Popen[str]", *words: str) -> str:
    """Gives a server one line, and returns what it prints before "done"."""
    assert java.stdin and java.stdout
    print(*words, file=java.stdin, flush=True)
    printed = ""
    for line in java.stdout:
        if line == "done\n":
            return printed
        printed += line
    raise RuntimeError(f"the server ended at: {words[:2]}")


def _passes(check: Callable[[], object]) -> bool:
    try:
        check()
    except OSError:
        return False
    return True
