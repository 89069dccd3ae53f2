"""The collector under a fleet of 500 hosts: speed, CPU, memory and bytes per profile, and time per query.

usage: collector.py [sqlite|postgresql|clickhouse]      queries over seeded history are measured on SQLite only
"""
import contextlib
import os
import re
import sqlite3
import statistics
import sys
import tempfile
import time
from pathlib import Path

from support.collector import Collector
from support.databases import ClickHouse, Postgres
from support.harness import SHARED, unpack_series, wait_for
from support.load import finish_load, run_load, start_load, stored

DESIGN_RATE, HOUR, DAY = 4000 / 60, 3600, 86400
misses = []


def show(what, figure, met=True):
    print(f"  {what:<58} {figure}{'' if met else '   MISSES ITS TARGET'}", flush=True)
    if not met:
        misses.append(what)


def cpu_seconds(stat):
    fields = Path(stat).read_text().rsplit(")", 1)[1].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def peak_mib(process):
    return int(re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1]) // 1024


def sqlite_rows(database, statement):
    with contextlib.closing(sqlite3.connect(database)) as connection:
        return connection.execute(statement).fetchall()


def measure_ingest(collector, windows, target=0):
    load = run_load(windows, collector, seconds=15, start=int(time.time()) - 60)
    count, rate = load["acknowledged"], load["acknowledged"] / load["seconds"]
    print(f"500 hosts flat out for 15 s: {load['trees']} real trees, of {load['tree_bytes'] / 1000:.0f} kB as pushed")
    show("acknowledged", f"{rate:.0f} a second, {rate / DESIGN_RATE:.1f} x the design load", rate >= target)
    whole = stored(collector) == (count, load["total"])
    show("every acknowledged profile stored", "yes" if whole else "no", whole)
    show("peak memory", f"{peak_mib(collector.process)} MiB", peak_mib(collector.process) < 256)


def measure_cost(collector, windows, count_rows):
    """A burst leaves the hourly roll-ups for later, so the lasting rate comes from the cost of a finished hour."""
    start = int(time.time()) // HOUR * HOUR - 2 * HOUR
    count = run_load(windows, collector, hosts=10, count=4800, start=start)["acknowledged"]
    unrolled = "SELECT COUNT(*) FROM profiles WHERE fleet_parent = 0 OR job_parent = 0 OR host_parent = 0"
    wait_for("the roll-ups", lambda: time.sleep(1) or count_rows(unrolled) == 0, 600)
    folder = Path(f"/proc/{collector.process.pid}")
    whole, upkeep = cpu_seconds(folder / "stat"), max(map(cpu_seconds, folder.glob("task/*/stat")))
    lasting = count / max(upkeep, whole / 2)
    print("A whole hour of 10 hosts, with all its roll-ups")
    show("collector's CPU", f"{1000 * whole / count:.1f} ms a profile, {1000 * upkeep / count:.1f} of it in roll-ups")
    show("so its two cores can keep up with", f"{lasting:.0f} a second, {lasting / DESIGN_RATE:.1f} x the design load",
         lasting >= 3 * DESIGN_RATE)
    return count


def show_sqlite_bytes(database, count):
    used = sqlite_rows(database, "SELECT (page_count - freelist_count) * page_size"
                                 " FROM pragma_page_count, pragma_freelist_count, pragma_page_size")[0][0]
    rollups, trees = sqlite_rows(database, "SELECT (SELECT SUM(bytes) FROM rollups),"
                                           " (SELECT AVG(LENGTH(data)) FROM blobs JOIN profiles USING (id))")[0]
    show("stored for a profile", f"{trees / 1000:.1f} kB of tree; {(used - rollups) / count / 1000:.1f} kB of file, "
                                 "with names, labels and indexes")
    for scope, name in enumerate(("the fleet", "a job", "a job on a host")):
        size = sqlite_rows(database, f"SELECT MAX(bytes) FROM rollups WHERE scope = {scope}")[0][0]
        show(f"largest roll-up of {name}", f"{size / 1000:.0f} kB")


def median_seconds(collector, route, **selection):
    times = []
    for _ in range(5):
        began = time.monotonic()
        reply = collector.ask("GET", f"/api/v1/{route}", **selection)
        times.append(time.monotonic() - began)
        assert reply.status == 200, reply.body
    return statistics.median(times), reply.json


def measure_queries(collector, windows, history_end, live_start):
    """The range takes in a day of history, and ends at an odd second among the profiles that are arriving."""
    load = start_load(windows, collector, count=3000, rate=round(3 * DESIGN_RATE), start=live_start)
    wait_for("ingest", lambda: time.sleep(0.2) or collector.get("profiles", from_=live_start)["count"] > 500, 300)
    day = {"from_": history_end - DAY + 600, "to": live_start + 7}
    timeline, points = median_seconds(collector, "timeline", **day)
    merged, tree = median_seconds(collector, "merged", **day)
    even = median_seconds(collector, "merged", **{**day, "to": live_start})[0]
    finish_load(load)
    assert sum(point["total"] for point in points["points"]) == tree["total"]
    show(f"timeline of {len(points['points'])} points with top functions", f"{timeline:.2f} s", timeline < 1)
    show(f"merged flame graph of {tree['profiles']:,} profiles", f"{merged:.2f} s", merged < 1)
    show("the same, up to a whole minute", f"{even:.2f} s", even < 1)
    show("peak memory", f"{peak_mib(collector.process)} MiB", peak_mib(collector.process) < 256)
    return timeline, merged


def bench_sqlite(folder, windows):
    with Collector(folder / "ingest") as collector:
        measure_ingest(collector, windows, 3 * DESIGN_RATE)
    with Collector(folder / "cost") as collector:
        count = measure_cost(collector, windows, lambda statement: sqlite_rows(collector.database, statement)[0][0])
        show_sqlite_bytes(collector.database, count)

    collector, results = Collector(folder / "history"), []
    history_end = int(time.time()) // DAY * DAY - DAY // 2 - 1800
    for run, (first_day, days) in enumerate(((1, 1), (10, 9))):
        run_load(windows, seed_database=collector.database, seed_days=days, start=history_end - first_day * DAY)
        print(f"A day of the whole fleet, during ingest at 3 x, with {first_day * 24} hours seeded as roll-ups")
        with collector:
            results.append(measure_queries(collector, windows, history_end, history_end + 60 * run))
    ratios = [long / short for short, long in zip(*results)]
    show("time at ten times the history", "timeline {:.2f} x, flame graph {:.2f} x".format(*ratios), max(ratios) < 2)


def server_cpu_seconds(*servers):
    """With their children, living or not."""
    ticks = 0
    for pid in (server.process.pid for server in servers):
        for member in [pid, *Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]:
            with contextlib.suppress(OSError):
                ticks += sum(map(int, Path(f"/proc/{member}/stat").read_text().rsplit(")", 1)[1].split()[11:15]))
    return ticks / os.sysconf("SC_CLK_TCK")


def bench_servers(folder, windows, engine):
    with contextlib.ExitStack() as servers:
        postgres = servers.enter_context(contextlib.closing(Postgres(sync=True)))
        cluster = servers.enter_context(contextlib.closing(ClickHouse())) if engine == "clickhouse" else None
        settings, shards = (cluster.settings, cluster.shards) if cluster else ("", [])
        with Collector(folder, database=postgres.new_database(), settings=settings) as collector:
            before = server_cpu_seconds(postgres), server_cpu_seconds(*shards)
            count = measure_cost(collector, windows, lambda query: int(postgres.query(collector.database, query)))
            size = int(postgres.query(collector.database, "SELECT SUM(pg_total_relation_size(relid))"
                                                          " FROM pg_stat_user_tables"))
            usage = [("PostgreSQL", server_cpu_seconds(postgres) - before[0], size)]
            if cluster:
                size = sum(int(shard.query("SELECT sum(bytes_on_disk) FROM system.parts WHERE active"))
                           for shard in shards)
                usage.append(("ClickHouse", server_cpu_seconds(*shards) - before[1], size))
            for name, seconds, size in usage:
                show(f"{name} for a profile, with roll-ups",
                     f"{1000 * seconds / count:.1f} ms of CPU, {size / count / 1000:.1f} kB")
        with Collector(folder, database=postgres.new_database(), settings=settings) as collector:
            measure_ingest(collector, windows)


def main(engine="sqlite"):
    if engine not in ("sqlite", "postgresql", "clickhouse"):
        return __doc__
    if not SHARED.is_dir():
        return print("skipped: ../shared, which holds the recorded profiles, is absent")
    print(f"{engine}, on {len(os.sched_getaffinity(0))} cores that also run the load generator")
    with tempfile.TemporaryDirectory() as name:
        windows = unpack_series("steady-a", name)
        if engine == "sqlite":
            bench_sqlite(Path(name), windows)
        else:
            bench_servers(Path(name), windows, engine)
    return 1 if misses and engine == "sqlite" else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:2]))
