"""Real servers on free loopback ports, which can be killed, hung and restarted."""

from __future__ import annotations

import glob
import importlib.util
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

HOST = "127.0.0.1"
PASSWORD = "hunter2-s3cret"
T = TypeVar("T")
S = TypeVar("S", bound="Server")

_SEARCH_PATH = os.pathsep.join(
    [os.environ["PATH"], "/usr/sbin", *sorted(glob.glob("/usr/lib/postgresql/*/bin"), reverse=True)]
)
_ZOOKEEPER_JAR = "/usr/share/java/zookeeper.jar"


class Missing(Exception):
    """A program or a driver is not installed."""


def program(name: str) -> str:
    if found := shutil.which(name, path=_SEARCH_PATH):
        return found
    raise Missing(f"{name} is not installed")


def module(name: str) -> None:
    if importlib.util.find_spec(name) is None:
        raise Missing(f"the Python package {name} is not installed")


def free_port() -> int:
    """Below the ephemeral range, so that no client takes it while its server is down."""
    while True:
        port = 10_000 + int.from_bytes(os.urandom(2), "big") % 20_000
        with suppress(OSError), socket.socket() as probe:
            probe.bind((HOST, port))
            return port


def wait_for(condition: Callable[[], T], what: str, seconds: float = 60) -> T:
    deadline, last_error = time.monotonic() + seconds, None
    while time.monotonic() < deadline:
        try:
            if result := condition():
                return result
        except Exception as error:
            last_error = error
        time.sleep(0.02)
    raise TimeoutError(f"Gave up waiting for {what}.") from last_error


class Server:
    refuses_root = False

    def __init__(self, port: int | None = None) -> None:
        self.check_installed()
        self.port = port or free_port()
        self.folder = Path(tempfile.mkdtemp(prefix="snowflake-"))
        self._as_user: dict[str, Any] = {}
        if self.refuses_root and os.geteuid() == 0:
            self._as_user = {"user": "nobody"}
            shutil.chown(self.folder, "nobody")
        self._process: subprocess.Popen[bytes] | None = None

    @classmethod
    def check_installed(cls) -> None:
        """Raise `Missing` if this kind of server cannot run here."""

    def prepare(self) -> None:
        pass

    def command(self) -> list[str]:
        raise NotImplementedError

    def ready(self) -> bool:
        socket.create_connection((HOST, self.port), timeout=1).close()
        return True

    def __enter__(self: S) -> S:
        try:
            self.prepare()
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *exception: object) -> None:
        self.kill()
        shutil.rmtree(self.folder, ignore_errors=True)

    def start(self) -> None:
        for _ in range(20):  # What a killed server held can take a moment to come free.
            with (self.folder / "log").open("ab") as log:
                process = self._process = subprocess.Popen(
                    self.command(), cwd=self.folder, stdout=log, stderr=log, **self._as_user
                )
            wait_for(lambda p=process: p.poll() is not None or self.ready(), type(self).__name__)
            if process.poll() is None:
                return
            time.sleep(0.1)
        raise RuntimeError((self.folder / "log").read_text()[-2000:])

    def kill(self) -> None:
        if self._process:
            self._signal(signal.SIGKILL)
            self._process.wait()
            self._process = None

    def hang(self) -> None:
        self._signal(signal.SIGSTOP)

    def resume(self) -> None:
        self._signal(signal.SIGCONT)

    def restart(self) -> None:
        self.kill()
        self.start()

    def _run(self, *command: str) -> None:
        subprocess.run(command, cwd=self.folder, check=True, capture_output=True, **self._as_user)

    def _signal(self, number: int) -> None:
        assert self._process is not None
        pid = self._process.pid
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGSTOP)  # So that it starts no child while we list them.
        # PostgreSQL's children each start a session, so a process group would miss them.
        children = subprocess.run(["pgrep", "-P", str(pid)], capture_output=True).stdout.split()
        for each in (*map(int, children), pid):
            with suppress(ProcessLookupError):
                os.kill(each, number)


class PostgreSQL(Server):
    refuses_root = True

    @classmethod
    def check_installed(cls) -> None:
        program("initdb")
        module("psycopg")

    def prepare(self) -> None:
        (self.folder / "password").write_text(PASSWORD)
        options = "-D data -U postgres -A md5 --pwfile password -E UTF8 --locale C --no-sync"
        self._run(program("initdb"), *options.split())

    def command(self) -> list[str]:
        return [program("postgres"), "-D", "data", "-h", HOST, "-p", str(self.port), "-k", ""]

    def ready(self) -> bool:
        return bool(self.sql("SELECT 1"))

    def sql(self, statement: str, database: str = "postgres") -> list[Any]:
        import psycopg

        address = f"postgresql://postgres:{PASSWORD}@{HOST}:{self.port}/{database}"
        with psycopg.connect(address, autocommit=True, connect_timeout=5) as connection:
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else []

    @staticmethod
    def settings_at(port: int, name: str) -> dict[str, Any]:
        return _database("postgresql", "postgres", port, name)


class MariaDB(Server):
    refuses_root = True
    _COMMON = ("--no-defaults", "--innodb-log-file-size=16M")

    @classmethod
    def check_installed(cls) -> None:
        program("mariadbd")
        module("MySQLdb")

    def prepare(self) -> None:
        self._run(program("mariadb-install-db"), *self._COMMON, f"--datadir={self.folder}/data")
        statements = [
            f"CREATE USER IF NOT EXISTS tester@'{HOST}' IDENTIFIED BY '{PASSWORD}';",
            f"GRANT ALL ON *.* TO tester@'{HOST}' WITH GRANT OPTION;",
        ]
        (self.folder / "init.sql").write_text("\n".join(statements))

    def command(self) -> list[str]:
        return [
            program("mariadbd"),
            *self._COMMON,
            f"--datadir={self.folder}/data",
            f"--socket={self.folder}/socket",
            f"--init-file={self.folder}/init.sql",
            f"--bind-address={HOST}",
            f"--port={self.port}",
            "--skip-name-resolve",
            "--character-set-server=utf8mb4",
        ]

    def ready(self) -> bool:
        return bool(self.sql("SELECT 1"))

    def sql(self, statement: str, database: str = "mysql") -> list[Any]:
        import MySQLdb

        address = (HOST, "tester", PASSWORD, database, self.port)
        with MySQLdb.connect(*address, autocommit=True, connect_timeout=5) as connection:
            cursor = connection.cursor()
            cursor.execute(statement)
            return list(cursor.fetchall())

    def load_time_zones(self, *names: str) -> None:
        for name in names:
            convert = [program("mariadb-tzinfo-to-sql"), f"/usr/share/zoneinfo/{name}", name]
            script = subprocess.run(convert, capture_output=True, check=True).stdout
            login = f"--no-defaults -h {HOST} -P {self.port} -u tester -p{PASSWORD} mysql"
            subprocess.run([program("mariadb"), *login.split()], input=script, check=True)

    @staticmethod
    def settings_at(port: int, name: str) -> dict[str, Any]:
        return _database("mysql", "tester", port, name)


def _database(engine: str, user: str, port: int, name: str) -> dict[str, Any]:
    login = {"USER": user, "PASSWORD": PASSWORD, "HOST": HOST, "PORT": port}
    return {"ENGINE": f"django.db.backends.{engine}", "NAME": name, **login}


class PgBouncer(Server):
    """In transaction mode. `pools` maps each name it serves to a database and a pool size."""

    refuses_root = True

    def __init__(self, target: PostgreSQL, pools: dict[str, tuple[str, int]]) -> None:
        super().__init__()
        self._lines = [
            f"{name} = host={HOST} port={target.port} dbname={database} pool_size={size}"
            for name, (database, size) in pools.items()
        ]

    @classmethod
    def check_installed(cls) -> None:
        program("pgbouncer")

    def command(self) -> list[str]:
        (self.folder / "users").write_text(f'"postgres" "{PASSWORD}"\n')
        own = f"listen_addr={HOST} listen_port={self.port} unix_socket_dir= pool_mode=transaction"
        lines = ["[databases]", *self._lines, "[pgbouncer]", *own.split(), "auth_file=users\n"]
        (self.folder / "pgbouncer.ini").write_text("\n".join(lines))
        return [program("pgbouncer"), "pgbouncer.ini"]


class ZooKeeper(Server):
    @classmethod
    def check_installed(cls) -> None:
        program("java")
        module("kazoo")
        if not Path(_ZOOKEEPER_JAR).exists():
            raise Missing("zookeeper is not installed")

    def command(self) -> list[str]:
        settings = f"dataDir=data clientPort={self.port} clientPortAddress={HOST} tickTime=500"
        (self.folder / "zoo.cfg").write_text("\n".join([*settings.split(), "maxClientCnxns=0"]))
        return [
            program("java"),
            *("-Xmx256m", "-XX:TieredStopAtLevel=1", "-cp", _ZOOKEEPER_JAR),
            *("-Dzookeeper.admin.enableServer=false", "-Dzookeeper.preAllocSize=4096"),
            *("org.apache.zookeeper.server.ZooKeeperServerMain", "zoo.cfg"),
        ]

    def ready(self) -> bool:
        with socket.create_connection((HOST, self.port), timeout=1) as connection:
            connection.sendall(b"srvr")
            return b"Zookeeper version" in connection.recv(1024)


class Redis(Server):
    def __init__(self, *options: str, password: str | None = None) -> None:
        super().__init__()
        self.options: Sequence[str] = options
        self.password = password

    @classmethod
    def check_installed(cls) -> None:
        program("redis-server")
        module("redis")

    def command(self) -> list[str]:
        secured = ["--requirepass", self.password, "--masterauth", self.password]
        return [
            program("redis-server"),
            *("--bind", HOST, "--port", str(self.port), "--save", ""),
            *("--repl-diskless-sync-delay", "0"),
            *(secured if self.password else []),
            *self.options,
        ]

    def ready(self) -> bool:
        return bool(self.call("PING"))

    def call(self, *command: object) -> Any:
        import redis
        from redis.backoff import NoBackoff
        from redis.retry import Retry

        options = {"socket_timeout": 5, "retry": Retry(NoBackoff(), 0), "protocol": 2}
        with redis.Redis(
            HOST, self.port, password=self.password, decode_responses=True, **options
        ) as client:
            return client.execute_command(*command)

    @property
    def url(self) -> str:
        return f"redis://{f':{self.password}@' if self.password else ''}{HOST}:{self.port}/0"
