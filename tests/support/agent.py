"""Starts a real agent, feeds it constructed profiles, and records what it sends."""
import contextlib
import json
import os
import random
import signal
import time
from datetime import datetime, timedelta
from pathlib import Path

from support.harness import AGENT, CLI, run, running, wait_for
from support.receiver import Receiver

START = datetime(2026, 1, 5, 2)


def name_of(minute, job="etl", suffix="collapsed"):
    return f"{job}@{START + timedelta(minutes=minute):%Y%m%d-%H%M%S}.{suffix}"


def tiny(weight):
    return f"main;work {weight}\n"


def workload(minute, hot=0):
    """A steady, constructed minute of about 3,000 samples, with `hot` more in one new function."""
    rng = random.Random(minute)
    lines = [f"java/lang/Thread.run;demo/Job.run;demo/Job.step{i} {rng.randint(280, 320)}\n" for i in range(10)]
    return "".join(lines) + (f"java/lang/Thread.run;demo/Job.run;demo/Codec.slow {hot}\n" if hot else "")


def weight_of(collapsed):
    return sum(int(line.rsplit(" ", 1)[1]) for line in collapsed.splitlines())


class Sink(Receiver):
    """Stands where a collector or a webhook would, so that a test can make it misbehave."""

    def heads(self, route):
        """The first line, as JSON, of each request that was taken at a path that ends with `route`."""
        return [json.loads(call.body.split(b"\n", 1)[0]) for call in list(self.calls)
                if call.status // 100 == 2 and call.path.endswith(route)
                and len(call.body) == int(call.headers["Content-Length"]) > 0]

    @property
    def profiles(self):
        """Without repeats, as a collector keeps them."""
        return list({head["id"]: head for head in self.heads("/profiles")}.values())

    @property
    def weights(self):
        return sorted(head["summary"]["total"] for head in self.profiles)


class Agent:
    """An agent on folder/in with its state in folder/state. Each keyword in `sections` is a section of its settings,
    as a dict; `watch` is [watch spool]. `prefix` goes before the agent's and the CLI's commands. In a `with` block it
    runs, and may be stopped, killed and started again."""

    def __init__(self, folder, *args, prefix=(), env=None, **sections):
        self.folder = Path(folder)
        self.watched, self.state = self.folder / "in", self.folder / "state"
        self.config, self.log_file = self.folder / "agent.conf", self.folder / "agent.log"
        self.watched.mkdir(parents=True, exist_ok=True)
        self.args, self.prefix, self.env = args, prefix, {**os.environ, **(env or {})}
        self.sections = {"agent": {"state_dir": self.state, "settle": "200ms", "host": "node-1"},
                         "watch": {"path": self.watched}}
        self.configure(**sections)
        self.process, self._running = None, contextlib.ExitStack()

    def configure(self, **sections):
        for name, keys in sections.items():
            self.sections.setdefault(name, {}).update(keys)
        self.config.write_text("".join(
            f"[{'watch spool' if name == 'watch' else name}]\n" + "".join(f"{k} = {v}\n" for k, v in keys.items())
            for name, keys in self.sections.items()))

    def __enter__(self):
        try:
            return self.start()
        except BaseException:
            self.stop()
            raise

    def __exit__(self, *_):
        self.stop()

    @property
    def log(self):
        return self.log_file.read_text(errors="replace")

    def launch(self):
        self.process = self._running.enter_context(
            running(*self.prefix, AGENT, "--config", self.config, *self.args, log=self.log_file, env=self.env))

    def start(self):
        known = len(self.log) if self.log_file.exists() else 0
        self.launch()

        def ready():
            assert self.process.poll() is None, f"the agent ended:\n{self.log[-4000:]}"
            return "reports go to" in self.log[known:] and self.cli("status", status=None).returncode == 0

        wait_for("the first scan", ready)
        return self

    def once(self, status=0):
        return run(*self.prefix, AGENT, "--config", self.config, *self.args, "--once", status=status, env=self.env)

    def stop(self):
        if self.process and self.process.poll() is None:
            self.process.send_signal(signal.SIGCONT)
        self._running.close()

    def kill(self):
        self.process.kill()
        self.stop()

    @contextlib.contextmanager
    def frozen(self):
        """The daemon is stopped for the block, so that events pile up."""
        self.process.send_signal(signal.SIGSTOP)
        wait_for("it to stop", lambda: "\nState:\tT" in Path(f"/proc/{self.process.pid}/status").read_text())
        try:
            yield
        finally:
            self.process.send_signal(signal.SIGCONT)

    def reload(self):
        """Returns whether the settings were taken."""
        known = len(self.log)
        self.process.send_signal(signal.SIGHUP)
        wait_for("the reload", lambda: "reloaded" in self.log[known:].replace("no longer so: not reloaded", ""))
        return "reloaded the settings" in self.log[known:]

    def cli(self, command, *args, **options):
        return run(*self.prefix, CLI, command, "--state-dir", self.state, *args, **options)

    @property
    def status(self):
        return json.loads(self.cli("status", "--json").stdout)

    @property
    def total(self):
        return sum(series["total"] for series in self.status["series"])

    def wait(self, condition=None, seconds=60, **wanted):
        """Returns the first status that has the wanted fields, and meets the condition."""
        deadline = time.monotonic() + seconds
        while True:
            reply = self.cli("status", "--json", status=None)
            status = json.loads(reply.stdout) if reply.returncode == 0 else None
            if status and all(status[k] == v for k, v in wanted.items()) and (not condition or condition(status)):
                return status
            assert time.monotonic() < deadline, f"wanted {wanted}, got {status or reply.stderr}\n{self.log[-3000:]}"
            time.sleep(0.1)

    def put(self, name, content):
        path = self.watched / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def feed(self, minutes, hot=0, job="etl"):
        return [self.put(name_of(minute, job), workload(minute, hot)) for minute in minutes]

    @property
    def worker(self):
        """The worker's process id, or None."""
        pid = self.process.pid
        children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
        return int(children[-1]) if children else None
