"""Alerts from an agent and incidents from a collector, delivered to a real Alertmanager."""
import contextlib
import json
import urllib.request

from support import pushes
from support.agent import Agent
from support.collector import Collector
from support.harness import flamewatch, free_port, running, wait_for
from support.receiver import Receiver

DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def firing(port):
    """None until it answers."""
    with contextlib.suppress(OSError), DIRECT.open(f"http://127.0.0.1:{port}/api/v2/alerts", timeout=30) as reply:
        return json.load(reply)


@contextlib.contextmanager
def alertmanager(folder, port, pager):
    route = {"receiver": "pager", "group_by": ["flamewatch_id"], "group_wait": "0s", "group_interval": "1s"}
    receivers = [{"name": "pager", "webhook_configs": [{"url": pager.url}]}]
    (folder / "am.yml").write_text(json.dumps({"route": route, "receivers": receivers}))
    with running("prometheus-alertmanager", f"--config.file={folder}/am.yml", f"--storage.path={folder}/am",
                 f"--web.listen-address=127.0.0.1:{port}", "--cluster.listen-address=", log=folder / "am.log"):
        wait_for("Alertmanager", lambda: firing(port) is not None)
        yield


def test_an_alert_fires_is_resent_and_resolves(tmp_path):
    port = free_port()
    hook = {"webhook am": {"url": f"http://127.0.0.1:{port}", "format": "alertmanager"}}
    with Receiver() as pager, Agent(tmp_path, **hook) as agent:
        with alertmanager(tmp_path, port, pager):
            agent.feed(range(60))
            agent.feed(range(60, 75), hot=900)
            [alert] = wait_for("the alert", lambda: firing(port))
            assert alert["labels"]["alertname"] == "FlamewatchNewHotspot" and alert["labels"]["job"] == "etl"
            assert alert["annotations"]["function"] == "demo/Codec.slow"

        with alertmanager(tmp_path, port, pager):  # It has forgotten, and hears again within a minute.
            [again] = wait_for("the alert to be sent again", lambda: firing(port), 180)
            assert (again["fingerprint"], again["startsAt"]) == (alert["fingerprint"], alert["startsAt"])
            assert again["endsAt"] > alert["endsAt"]
            agent.feed(range(75, 110))
            wait_for("the resolve", lambda: firing(port) == [])


def test_many_hosts_make_one_page_and_one_resolve(tmp_path):
    port = free_port()
    settings = (f"[fleet]\ngroup_wait = 2s\nresolve_wait = 0\n"
                f"[webhook am]\nurl = http://127.0.0.1:{port}/api/v2/alerts\nformat = alertmanager\n")
    with Receiver() as pager, alertmanager(tmp_path, port, pager), Collector(tmp_path, settings=settings) as collector:
        for count, state in enumerate(["firing", "resolved"], 1):
            for host in range(5):
                collector.post("alerts", pushes.alert(f"h{host}", 'map<a&b>::"函数"', state, id=f"a{host}"))
            assert pager.wait_for(count)[-1]["status"] == state
        assert len({alert["fingerprint"] for page in pager.taken() for alert in page["alerts"]}) == 1

        flamewatch("test-webhook", "--config", collector.config)
        assert [alert["labels"]["job"] for alert in firing(port)] == ["flamewatch-test"]
        flamewatch("test-webhook", "--config", collector.config, "--resolved")
        wait_for("the sample to end", lambda: firing(port) == [])
