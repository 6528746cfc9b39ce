"""Neo4j Community Edition and its Browser, run from the maker's jars on this machine's loopback."""

import hashlib
import json
import os
import re
import shutil
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, BinaryIO, Self

from filelock import FileLock, lock_descriptor
from platformdirs import user_cache_path

from synapse_common.errors import InputError, StoreError
from synapse_common.messages import say
from synapse_common.subprocesses import raise_if_full

USER = "neo4j"
HOST = "127.0.0.1"
_POM = Path(__file__).with_name("pom.xml")
_COPY_JARS = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies"
_START_SECONDS = 300
_CONFIGURATION = """\
server.bolt.enabled=true
server.bolt.listen_address={host}:{bolt_port}
server.bolt.advertised_address={host}:{bolt_port}
internal.dbms.bolt.netty_server_shutdown_quiet_period=0
server.http.enabled=true
server.http.listen_address={host}:{http_port}
server.http.advertised_address={host}:{http_port}
server.memory.pagecache.size=1g
server.directories.import=import
db.tx_log.rotation.retention_policy=keep_none
db.tx_log.preallocate=false
dbms.security.auth_enabled=true
dbms.security.http_access_control_allow_origin=http://{host}:{http_port}
dbms.usage_report.enabled=false
client.allow_telemetry=false
dbms.security.http_static_content_security_policy_header={browser_policy}
"""
# Community Edition has no switch for Browser's calls to other hosts, so the web browser stops them.
_BROWSER_POLICY = (
    "default-src 'self' data:; style-src 'self' 'unsafe-inline'; frame-ancestors 'none'; "
    "connect-src 'self' ws://{host}:{bolt_port} ws://localhost:{bolt_port}"
)


def missing_tool() -> str | None:
    """What must be installed before a server can start, as a sentence. None if nothing."""
    if not shutil.which("java") or _java_version() < 17:
        return "Neo4j needs Java 17 or 21 on the PATH (Debian: apt install default-jre-headless)."
    if not _jar_folder().is_dir() and not shutil.which("mvn"):
        return "Fetching Neo4j needs Maven on the PATH (Debian: apt install maven)."
    return None


def free_port() -> int:
    """A loopback port that nothing listens on."""
    with socket.create_server((HOST, 0)) as listener:
        return int(listener.getsockname()[1])


class LocalNeo4j:
    """A server that keeps its data in `folder`. It can be stopped and started again.

    The first start in a folder fixes the password of the user ``neo4j``. A port that is not given
    is any free one.
    """

    def __init__(
        self,
        folder: Path,
        password: str,
        bolt_port: int | None = None,
        http_port: int | None = None,
    ) -> None:
        self.folder = folder.resolve()
        self.password = password
        self.bolt_port = bolt_port or free_port()
        self.http_port = http_port or free_port()
        self.uri = f"bolt://{HOST}:{self.bolt_port}"
        self.browser_url = f"http://{HOST}:{self.http_port}/browser/"
        self.log = self.folder / "console.log"
        self._process: subprocess.Popen[bytes] | None = None

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def start(self) -> None:
        """Return once the server answers queries."""
        server = ["org.neo4j.server.CommunityEntryPoint", "--console-mode"]
        folders = [f"--home-dir={self.folder}", f"--config-dir={self.folder / 'conf'}"]
        with self.claimed() as lock, self.log.open("wb") as log:
            command = _java() + server + folders
            self._configure()
            if not (self.folder / "data" / "dbms" / "auth.ini").exists():
                self._set_first_password()
            # As the server's input, the lock lasts for as long as the server does.
            self._process = subprocess.Popen(command, stdin=lock, stdout=log, stderr=log)
        try:
            self._await_start(self._process)
            self._check_password()
        except BaseException:
            self.stop()
            raise

    def wait(self) -> None:
        """Block while the server runs."""
        if self._process:
            self._process.wait()

    def stop(self) -> None:
        """Shut the server down cleanly."""
        if self._process:
            self._process.terminate()
            self._process.wait()
            self._process = None

    @contextmanager
    def claimed(self) -> Iterator[BinaryIO]:
        """Check the ports, and keep the folder from any other server."""
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with (self.folder / "server.lock").open("ab+") as lock:
            if not lock_descriptor(lock.fileno(), blocking=False):
                raise StoreError(f"The Neo4j in {self.folder} is already running or being filled.")
            for port in (self.bolt_port, self.http_port):
                try:
                    socket.create_server((HOST, port)).close()
                except OSError as error:
                    raise StoreError(
                        f"Port {port} is taken. Stop what listens there, or choose another port."
                    ) from error
            yield lock

    def _configure(self) -> None:
        (self.folder / "conf").mkdir(exist_ok=True)
        address = {"host": HOST, "bolt_port": self.bolt_port, "http_port": self.http_port}
        (self.folder / "conf" / "neo4j.conf").write_text(
            _CONFIGURATION.format(browser_policy=_BROWSER_POLICY.format(**address), **address)
        )

    def _set_first_password(self) -> None:
        if not re.fullmatch(r"(?!@)[ -~]{8,}", self.password):
            raise InputError(
                "The Neo4j password must be 8 or more ASCII characters, and not start with @."
            )
        arguments = ["dbms", "set-initial-password", "--", self.password]
        run_admin("Setting Neo4j's password", self.folder, arguments)

    def _await_start(self, process: "subprocess.Popen[bytes]") -> None:
        deadline = time.monotonic() + _START_SECONDS
        while b"Started." not in self.log.read_bytes():
            if process.poll() is not None or time.monotonic() > deadline:
                raise StoreError(f"Neo4j did not start. The reason is in {self.log}.")
            time.sleep(0.1)

    def _check_password(self) -> None:
        from neo4j import GraphDatabase
        from neo4j.exceptions import AuthError

        try:
            with GraphDatabase.driver(self.uri, auth=(USER, self.password)) as driver:
                driver.verify_connectivity()
        except AuthError as error:
            raise StoreError(
                f"The Neo4j in {self.folder} has another password. "
                "Set SYNAPSE_NEO4J_PASSWORD to the one that it was first started with."
            ) from error


def run_admin(job: str, home: Path, arguments: list[str]) -> None:
    """Run neo4j-admin in `home`. An argument file keeps a password out of the list of processes."""
    (home / "conf").mkdir(exist_ok=True)
    (home / "conf" / "neo4j.conf").touch()
    with TemporaryDirectory() as private:
        file = Path(private, "arguments")
        admin = "org.neo4j.server.startup.Neo4jAdminCommand"
        file.write_text(" ".join([admin, *map(json.dumps, arguments)]))
        folders = {"NEO4J_HOME": str(home.resolve()), "NEO4J_CONF": str(home.resolve() / "conf")}
        _run(job, [*_java(), f"@{file}"], cwd=home, env=os.environ | folders)


def _java() -> list[str]:
    if problem := missing_tool():
        raise StoreError(problem)
    jars = str(_fetch_jars() / "*")
    return ["java", "-Xmx2g", "-XX:+UseParallelGC", "-Dfile.encoding=UTF-8", "-cp", jars]


def _java_version() -> int:
    banner = subprocess.run(["java", "-version"], capture_output=True).stderr
    found = re.search(rb'version "(\d+)', banner)
    return int(found[1]) if found else 0


def _jar_folder() -> Path:
    versions = hashlib.sha256(_POM.read_bytes()).hexdigest()[:12]
    return user_cache_path("synapse-eeg") / f"neo4j-{versions}"


def _fetch_jars() -> Path:
    """The folder of jars, which appears whole or not at all."""
    jars = _jar_folder()
    jars.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(jars.with_suffix(".lock")):
        if not jars.is_dir():
            say(f"Fetching Neo4j (140 MB, once) into {jars}")
            with TemporaryDirectory(dir=jars.parent) as work:
                shutil.copy(_POM, Path(work, "pom.xml"))
                maven = [shutil.which("mvn") or "mvn", "--batch-mode", "--strict-checksums"]
                options = ["-DincludeScope=runtime", "-DoutputDirectory=jars"]
                _run("Fetching Neo4j with Maven", [*maven, _COPY_JARS, *options], cwd=work)
                Path(work, "jars").rename(jars)
    return jars


def _run(job: str, command: list[str], **where: Any) -> None:
    result = subprocess.run(command, capture_output=True, text=True, errors="replace", **where)
    if result.returncode:
        raise_if_full(Path(where["cwd"]), said := result.stderr + result.stdout)
        lines = said.strip().splitlines()
        reason = next((line for line in lines if "ERROR" in line), lines[0] if lines else "")
        raise StoreError(f"{job} failed: {reason}")
