"""Starts a real collector on a free port, and talks to it."""
import contextlib
import http.client
import json
import re
import signal
import urllib.parse
from dataclasses import dataclass
from pathlib import Path

from support.harness import COLLECTOR, flamewatch, running, wait_for

TOKEN = "admin-token-for-tests-0123456789"


@dataclass
class Reply:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)

    @property
    def text(self):
        return self.body.decode()


class Collector:
    """A collector whose files are in `folder`. `settings` is the text of its settings file, `token` its --token-file
    (None: no such flag), and `tls` the ssl context with which to call it. Use it in a `with` block, which may stop()
    or kill() it and start() it again; it keeps its address and its database."""

    def __init__(self, folder, *args, settings="", token=TOKEN, database=None, listen="127.0.0.1:0", tls=None,
                 env=None, launcher=()):
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.token, self.listen, self.tls, self.env = token, listen, tls, env
        self.config, self.token_file, self.log_file = (self.folder / name for name in
                                                       ("collector.conf", "collector.token", "collector.log"))
        self.database = database or self.folder / "collector.db"
        self.config.write_text(settings)
        self.args = ["--config", self.config, "--database", self.database, *args]
        if token:
            self.token_file.write_text(token + "\n")
            self.args += ["--token-file", self.token_file]
        self.launcher = launcher
        self.url = self.process = None
        self._running = contextlib.ExitStack()

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()

    @property
    def log(self):
        return self.log_file.read_text(errors="replace") if self.log_file.exists() else ""

    @property
    def address(self):
        parts = urllib.parse.urlsplit(self.url)
        return parts.hostname, parts.port

    def start(self):
        known = len(self.log)
        self.process = self._running.enter_context(
            running(*self.launcher, COLLECTOR, "--listen", self.listen, *self.args, log=self.log_file, env=self.env))

        def announced():
            assert self.process.poll() is None, f"the collector ended:\n{self.log[-4000:]}"
            return re.search(r"listening on (\S+)\s", self.log[known:])

        try:
            self.url = wait_for("the collector to listen", announced)[1]
        except AssertionError:
            self.stop()
            raise
        self.listen = urllib.parse.urlsplit(self.url).netloc
        return self

    def stop(self):
        self._running.close()

    def kill(self):
        self.process.kill()
        self.stop()

    def reload(self, settings=None):
        """Sends SIGHUP, and returns whether the settings were taken."""
        if settings is not None:
            self.config.write_text(settings)
        known = len(self.log)
        self.process.send_signal(signal.SIGHUP)
        outcome = wait_for("the reload", lambda: re.search("settings reloaded|keeping the old", self.log[known:]))
        return outcome[0] == "settings reloaded"

    def connect(self, timeout=120):
        if self.tls:
            return http.client.HTTPSConnection(*self.address, timeout=timeout, context=self.tls)
        return http.client.HTTPConnection(*self.address, timeout=timeout)

    def ask(self, method, path, body=None, *, token=..., headers=None, connection=None, **parameters):
        """One request. A dict is sent as JSON, and a list as a repeated parameter; write from_ for from."""
        token = self.token if token is ... else token
        headers = {**({"Authorization": f"Bearer {token}"} if token else {}), **(headers or {})}
        if parameters:
            path += "?" + urllib.parse.urlencode({k.rstrip("_"): v for k, v in parameters.items()}, doseq=True)
        with contextlib.ExitStack() as stack:
            connection = connection or stack.enter_context(contextlib.closing(self.connect()))
            connection.request(method, path, json.dumps(body).encode() if isinstance(body, dict) else body, headers)
            reply = connection.getresponse()
            return Reply(reply.status, reply.headers, reply.read())

    def call(self, method, route, body=None, **options):
        """The JSON of a request under /api/v1/ that must succeed."""
        reply = self.ask(method, f"/api/v1/{route}", body, **options)
        assert reply.status == 200, f"{method} {route} gave {reply.status}: {reply.body[:500]}"
        return reply.json

    def get(self, route, **options):
        return self.call("GET", route, **options)

    def post(self, route, body, **options):
        return self.call("POST", route, body, **options)

    @property
    def client_flags(self):
        """For flamewatch-agent and flamewatch push."""
        return ["--collector", self.url, *(["--token-file", self.token_file] if self.token else [])]

    def push(self, *paths, **labels):
        """Runs flamewatch push."""
        flamewatch("push", *paths, *self.client_flags, *(f"--label={key}={value}" for key, value in labels.items()))
