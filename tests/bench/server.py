"""The collector's HTTP server with 500 agents connected: its memory and its own CPU, while the console is in use."""
import contextlib
import os
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from collector import DESIGN_RATE, cpu_seconds, misses, peak_mib, show
from support import pushes
from support.certificates import Authority
from support.collector import Collector
from support.harness import SHARED, unpack_series
from support.load import finish_load, start_load, stored

AGENTS = 500
CONSOLE = ["/api/v1/fleet", "/api/v1/timeline", "/api/v1/merged", "/api/v1/analysis", "/metrics"]


def measure_load(folder, windows):
    with Collector(folder / "plain") as collector, ThreadPoolExecutor(len(CONSOLE)) as console:
        running = start_load(windows, collector, connections=AGENTS, rate=round(3 * DESIGN_RATE), count=4000,
                             seconds=120)
        replies = []
        while running.poll() is None:
            replies += console.map(lambda path: collector.ask("GET", path), CONSOLE)
            time.sleep(2)
        load = finish_load(running)
        pid, count = collector.process.pid, load["acknowledged"]
        own, everything = cpu_seconds(f"/proc/{pid}/task/{pid}/stat"), cpu_seconds(f"/proc/{pid}/stat")
        print(f"{count} profiles on {AGENTS} connections, at up to 3 x the design load, and {len(replies)} queries")
        show("the server's thread", f"{1000 * own / count:.2f} ms a push, "
                                    f"{100 * own / everything:.0f}% of the collector's CPU")
        whole = stored(collector) == (count, load["total"])
        refusals = {reply.text.strip() for reply in replies if reply.status != 200}
        show("every acknowledged profile stored", "yes" if whole else "no", whole)
        show("queries refused", " ".join(refusals) or "none", not refusals)
        show("peak memory", f"{peak_mib(collector.process)} MiB", peak_mib(collector.process) < 256)


def measure_tls(folder):
    authority = Authority(folder)
    authority.issue("server", "serverAuth")
    context = authority.client_context(authority.issue("agent", "clientAuth"))
    settings = "[tls]\ncert_file = server.crt\nkey_file = server.key\nclient_ca_file = ca.crt\n"
    with Collector(folder, settings=settings, tls=context) as collector, contextlib.ExitStack() as agents:
        collector.post("hosts", pushes.heartbeat("first"))
        before = peak_mib(collector.process)
        for number in range(AGENTS):
            connection = agents.enter_context(contextlib.closing(collector.connect()))
            collector.post("hosts", pushes.heartbeat(f"h{number}"), connection=connection)
        print(f"{AGENTS} open connections with TLS and client certificates")
        show("memory", f"{(peak_mib(collector.process) - before) * 1024 // AGENTS} KiB each")


def main():
    if not SHARED.is_dir():
        return print("skipped: ../shared, which holds the recorded profiles, is absent")
    print(f"SQLite, on {len(os.sched_getaffinity(0))} cores that also run the load generator")
    with tempfile.TemporaryDirectory() as name:
        measure_load(Path(name), unpack_series("steady-a", name))
        measure_tls(Path(name))
    return 1 if misses else 0


if __name__ == "__main__":
    sys.exit(main())
