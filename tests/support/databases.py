"""Throwaway PostgreSQL and ClickHouse servers on loopback, for tests and benchmarks."""
import glob
import itertools
import os
import pwd
import shutil
import socket
import subprocess
import tempfile
import time
import urllib.error
import urllib.request
from pathlib import Path

HTTP = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def free_ports(count):
    probes = [socket.socket() for _ in range(count)]
    for probe in probes:
        probe.bind(("127.0.0.1", 0))
    ports = [probe.getsockname()[1] for probe in probes]
    for probe in probes:
        probe.close()
    return ports


class Server:
    """One server process with a folder of its own. Neither engine runs as root, so root hands it to nobody."""

    def __init__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="flamewatch-database-"))
        self.process = None
        self.identity = {}
        if os.geteuid() == 0:
            user = pwd.getpwnam("nobody")
            os.chown(self.folder, user.pw_uid, user.pw_gid)
            self.identity = {"user": user.pw_uid, "group": user.pw_gid, "extra_groups": []}

    def spawn(self, *command):
        with open(self.folder / "log", "ab") as log:
            return subprocess.Popen([str(word) for word in command], stdout=log, stderr=log, cwd=self.folder,
                                    **self.identity)

    def wait_until_ready(self):
        deadline = time.monotonic() + 120
        while not self.ready():
            if self.process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError("the server did not start:\n" + (self.folder / "log").read_text()[-2000:])
            time.sleep(0.1)

    def stop(self):
        if self.process:
            self.process.send_signal(self.stop_signal)
            self.process.wait()
            self.process = None

    def close(self):
        self.stop()
        shutil.rmtree(self.folder, ignore_errors=True)


class Postgres(Server):
    stop_signal = 3  # SIGQUIT: stop at once, as in a crash

    def __init__(self, sync=False):
        """Without `sync` it is quicker, and still survives anything but a crash of the machine."""
        self.options = [] if sync else ["-F"]
        found = sorted(glob.glob("/usr/lib/postgresql/*/bin/initdb")) or [shutil.which("initdb")]
        if not found[-1]:
            raise RuntimeError("PostgreSQL's server is not installed")
        super().__init__()
        self.bin, self.port, self.names = Path(found[-1]).parent, free_ports(1)[0], itertools.count()
        initdb = self.spawn(self.bin / "initdb", "-N", "-A", "trust", "-U", "test", "-E", "UTF8", "--no-locale", "data")
        if initdb.wait():
            raise RuntimeError("initdb failed:\n" + (self.folder / "log").read_text())
        self.start()

    def start(self):
        self.process = self.spawn(self.bin / "postgres", "-D", "data", "-h", "127.0.0.1", "-p", self.port, "-k", "",
                                  *self.options)
        self.wait_until_ready()

    def ready(self):
        return subprocess.run([self.bin / "pg_isready", "-q", "-d", self.url("postgres")]).returncode == 0

    def url(self, name):
        return f"postgresql://test@127.0.0.1:{self.port}/{name}"

    def query(self, url, statement):
        command = [self.bin / "psql", "-XAtq", "-d", url, "-c", statement]
        return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()

    def new_database(self):
        name = f"store{next(self.names)}"
        self.query(self.url("postgres"), f"CREATE DATABASE {name}")
        return self.url(name)


SHARD_CONFIG = """<yandex>
  <logger><level>warning</level><console>1</console></logger>
  <listen_host>127.0.0.1</listen_host><http_port>{http}</http_port><tcp_port>{tcp}</tcp_port>
  <path>{folder}/data/</path><tmp_path>{folder}/data/tmp/</tmp_path>
  <mark_cache_size>67108864</mark_cache_size><users_config>users.xml</users_config>
  <default_profile>default</default_profile><timezone>UTC</timezone>
  <remote_servers><fleet>{shards}</fleet></remote_servers>
</yandex>"""
SHARD_USERS = """<yandex>
  <profiles><default></default></profiles><quotas><default></default></quotas>
  <users><default><password></password><networks><ip>127.0.0.1</ip></networks>
    <profile>default</profile><quota>default</quota></default></users>
</yandex>"""


class ClickHouseShard(Server):
    stop_signal = 9

    def __init__(self, program, http, tcp, all_tcp):
        super().__init__()
        self.program, self.url = program, f"http://127.0.0.1:{http}"
        shards = "".join(f"<shard><replica><host>127.0.0.1</host><port>{port}</port></replica></shard>"
                         for port in all_tcp)
        config = SHARD_CONFIG.format(http=http, tcp=tcp, folder=self.folder, shards=shards)
        for name, text in (("config.xml", config), ("users.xml", SHARD_USERS)):
            (self.folder / name).write_text(text)
            (self.folder / name).chmod(0o644)
        self.start()

    def start(self):
        self.process = self.spawn(self.program, f"--config-file={self.folder}/config.xml")
        self.wait_until_ready()

    def ready(self):
        try:
            return self.query("SELECT 1") == "1"
        except OSError:
            return False

    def query(self, statement):
        try:
            with HTTP.open(self.url, statement.encode(), timeout=60) as reply:
                return reply.read().decode().strip()
        except urllib.error.HTTPError as error:
            raise RuntimeError(error.read().decode(errors="replace")) from None


class ClickHouse:
    """A cluster of two shards, named fleet."""
    cluster = "fleet"

    def __init__(self):
        program = shutil.which("clickhouse-server", path=os.environ["PATH"] + ":/usr/sbin")
        if not program:
            raise RuntimeError("clickhouse-server is not installed")
        ports, self.shards = free_ports(4), []
        try:
            for i in range(2):
                self.shards.append(ClickHouseShard(program, ports[i], ports[2 + i], ports[2:]))
        except BaseException:
            self.close()
            raise
        self.urls = " ".join(shard.url for shard in self.shards)
        self.settings = f"[storage]\nclickhouse = {self.urls}\nclickhouse_cluster = {self.cluster}\n"

    def close(self):
        for shard in self.shards:
            shard.close()
