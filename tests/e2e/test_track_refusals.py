"""What flamewatch track, the tracker and the collector's tracking routes refuse. Nothing here starts a profiler."""
import os
import signal
import sqlite3

import pytest

from support.collector import Collector
from support.harness import CLI, flamewatch, needs_root, run, wait_for
from support.openapi import check_reply
from support.receiver import Receiver
from support.tracking import NOBODY, Tracker, idler, listed, open_folder


@pytest.fixture
def process():
    with idler() as idle:
        yield idle


@pytest.mark.parametrize("flags, says", [
    ([], "give one of"),
    (["--list", "--pid", 1], "give one of"),
    (["--pid", "abc"], "--pid"),
    (["--pid", "{pid}", "--duration", "8d"], "from 1 s to 7 d"),
    (["--pid", "{pid}", "--duration", "10"], "--duration"),
    (["--pid", "{pid}", "--event", "cpu,disk"], "'disk' is not cpu, alloc or lock"),
    (["--pid", "{pid}", "--max-size", "lots"], "--max-size"),
])
def test_wrong_usage(process, flags, says):
    assert says in flamewatch("track", *(str(flag).format(pid=process.pid) for flag in flags), status=2).stderr


def test_each_refusal_gives_the_fix(process, tmp_path):
    def refusal(*flags, **options):
        return flamewatch("track", "--pid", process.pid, "--output", tmp_path, *flags, status=1, **options).stderr

    assert "alloc and lock are for Java" in refusal("--event", "cpu,lock")
    assert "not a HotSpot JVM" in refusal("--tool", "jcmd")
    assert "install linux-perf" in refusal(env={**os.environ, "PATH": str(tmp_path)})
    assert "not being tracked" in refusal("--stop")
    assert process.poll() is None and not list(tmp_path.iterdir())
    process.stdin.close()
    process.wait()
    assert "there is no process" in refusal()


@needs_root
def test_the_directory_must_take_the_targets_files(tmp_path):
    with idler(user=NOBODY) as process:
        track = [CLI, "track", "--pid", process.pid, "--output", tmp_path]
        assert "user nobody cannot write to" in run(*track, "--tool", "jcmd", status=1).stderr
        small = ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs -o size=20m none "$0" && exec "$@"', tmp_path]
        assert "has 20 MB free, and tracking needs 50 MB" in run(*small, *track, status=1).stderr


def test_the_host_refuses_whatever_a_collector_asks(process, tmp_path):
    """The collector here is a stand-in that checks nothing."""
    allowed, outside = tmp_path / "allowed", tmp_path / "outside"
    allowed.mkdir()
    outside.mkdir()
    (allowed / "link").symlink_to(outside)
    good = {"by": "mallory\nforged", "expires_in": 60, "pid": process.pid, "start": listed(process.pid)["start"],
            "events": ["cpu"], "duration": 5, "directory": str(allowed)}
    cases = {
        "has expired": {"expires_in": 0},
        "now belongs to another": {"start": good["start"] + 1},
        "does not allow storing": {"directory": f"{allowed}-too"},
        "without . or ..": {"directory": f"{allowed}/../outside"},
        "leads outside": {"directory": f"{allowed}/link/new"},
        "max_duration": {"duration": 3601},
        "must list one or more": {"events": ["cpu; id"]},
        "listed process": {"pid": -1},
        "are for Java": {"events": ["lock"]},
    }
    orders, reasons = [{**good, **change, "id": says} for says, change in cases.items()], {}

    def answer(call):
        reasons.update({item["id"]: item["reason"] for item in call.json["runs"] if item["state"] == "failed"})
        assert "processes" not in call.json
        return 200, {"start": [order for order in orders if order["id"] not in reasons][:1]}

    with Receiver(answer) as stand_in:
        collector = Collector(tmp_path)
        collector.url = stand_in.url
        with Tracker(collector, allowed, max_duration="1h") as tracker:
            wait_for("every refusal", lambda: len(reasons) == len(cases))
            tracker.config.write_text(tracker.config.read_text().replace(f"users = {os.geteuid()}", "users = 54321"))
            tracker.process.send_signal(signal.SIGHUP)
            wait_for("the reload", lambda: "reloaded" in tracker.log_file.read_text())
            orders.append({**good, "id": "(users)"})
            wait_for("the last refusal", lambda: "(users)" in reasons)
    assert all(says in reason for says, reason in reasons.items()), reasons
    assert not list(outside.iterdir())
    assert "asked for by mallory\\x0aforged: failed" in tracker.log_file.read_text()


def test_the_tracker_lists_only_allowed_users_and_only_when_asked(process, tmp_path):
    with Collector(tmp_path) as collector, open_folder() as out, Tracker(collector, out, users=54321) as tracker:
        tracker.wait_until_known()
        assert "time" not in collector.get("tracking/processes", host="h1")
        wait_for("the list", lambda: "time" in collector.get("tracking/processes", host="h1"))
        assert collector.get("tracking/processes", host="h1")["processes"] == []


ORDER = {"host": "h1", "pid": 7, "start": 70, "events": ["cpu"], "duration": 60, "directory": "/spool/a"}


def checked(collector, method, path, body=None, run_id="", **options):
    reply = collector.ask(method, "/api/v1/" + path.format(id=run_id), body, **options)
    check_reply(method, "/api/v1/" + path, reply)
    return reply


def poll(collector, *runs, host="h1", **fields):
    body = {"schema": 1, "host": host, "interval": 10, "directories": ["/spool"], "max_duration": 3600, "runs": runs}
    return checked(collector, "POST", "tracking/poll", {**body, **fields}).json


def newest(collector):
    return max(checked(collector, "GET", "tracking").json["items"], key=lambda item: item["pid"])


def test_the_collector_refuses_what_cannot_work(tmp_path):
    with Collector(tmp_path) as collector:
        poll(collector, processes=[{"pid": 7, "start": 70, "process": "postgres", "user": 5, "extra": 1}])
        assert checked(collector, "GET", "tracking/processes", host="h1").json["processes"][0]["process"] == "postgres"
        for change, status in [({"host": "h2"}, 404), ({"events": ["alloc"]}, 400), ({"events": []}, 400),
                               ({"duration": 3601}, 400), ({"directory": "/etc"}, 400), ({"pid": "7"}, 400),
                               ({"directory": "/spool/../etc"}, 400), ({}, 200), ({}, 409)]:
            assert checked(collector, "POST", "tracking", {**ORDER, **change}).status == status, change
        assert checked(collector, "POST", "tracking/{id}/stop", run_id="none").status == 404
        assert checked(collector, "POST", "tracking/poll", {"schema": 1}).status == 400
        assert "asked to start tracking pid 7 on h1" in collector.log


def test_a_run_follows_what_its_own_host_says(tmp_path):
    with Collector(tmp_path) as collector:
        def request(pid):
            return collector.post("tracking", {**ORDER, "pid": pid})["id"]

        poll(collector)
        first = request(1)
        assert [order["id"] for order in poll(collector)["start"]] == [first]
        assert poll(collector, {"id": first, "state": "done"}, host="h2")["start"] == []
        assert newest(collector)["state"] == "requested"
        assert poll(collector, {"id": first, "state": "running", "tool": "perf"})["start"] == []
        poll(collector)
        assert newest(collector)["reason"] == "the tracker was restarted"

        crossed = request(2)
        assert checked(collector, "POST", "tracking/{id}/stop", run_id=crossed).json["state"] == "done"
        assert poll(collector, {"id": crossed, "state": "starting"})["stop"] == [crossed]
        poll(collector, {"id": crossed, "state": "done"})

        request(3)
        collector.stop()
        with sqlite3.connect(collector.database) as database:
            database.execute("UPDATE tracking_runs SET expires = expires - 200")
        database.close()
        collector.start()
        assert poll(collector)["start"] == []
        assert "expired" in newest(collector)["reason"]
