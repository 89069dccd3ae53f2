"""JFR, from constructed chunks whose layout is unlike any real writer's."""
import struct

import pytest

from support.profiles import JfrChunk, mixed_jfr

MIXED = mixed_jfr()


@pytest.mark.parametrize("args, kind, stacks", [
    ([], ("cpu", "samples", 9), {"demo/App.main;demo/App.parse": 6, "demo/Pool.run;write;vfs_write": 3}),
    (["--event", "wall"], ("wall", "samples", 11), {"demo/App.main": 1, "demo/Pool.run;park": 10}),
    (["--event", "alloc"], ("alloc", "bytes", 8192), {"demo/App.main;java.lang.String[][]": 8192}),
    (["--event", "jdk.JavaMonitorEnter"], ("lock", "ns", 1_500_000), {"demo/App.main;demo.Queue": 1_500_000}),
    (["--event", "nativemem", "--metric", "samples"], ("nativemem", "samples", 1), {"main;malloc_hook": 1}),
])
def test_events_are_kept_apart(read, args, kind, stacks):
    assert read.kind(MIXED, "--raw", *args) == kind
    assert read.stacks(MIXED, *args) == stacks


def test_interval_and_idle_threads(read):
    assert read.top(MIXED)["seconds"] == 0.09
    assert read.kind(MIXED, "--metric", "ns") == ("cpu", "ns", 90_000_000)
    wall = read.top(MIXED, "--event", "wall")
    assert (wall["total"], wall["idle"], wall["interval_ns"]) == (1, 10, 20_000_000)


def test_info(read):
    info = read.info(MIXED * 2)
    assert (info["format"], info["version"], info["pid"]) == ("jfr", "2.0, by async-profiler 4.0", 4242)
    assert (info["start"], info["end"]) == ("2023-11-14T22:13:20Z", "2023-11-14T22:13:30Z")
    assert (info["records"]["chunks"], info["records"]["jdk.ExecutionSample"]) == (2, 18)
    assert info["events"][2] == {"name": "alloc", "own_name": None, "unit": "bytes", "total": 16384, "samples": 4,
                                 "interval_ns": None, "metrics": ["bytes", "samples"]}


@pytest.mark.parametrize("states, settings, used, events", [
    (("DEFAULT", "SLEEPING"), {"event": "cpu", "wall": 0}, ["DEFAULT", "SLEEPING"], {"cpu": 1, "wall": 1}),
    (("RUNNABLE", "SLEEPING"), {"event": "itimer"}, ["RUNNABLE"], {"cpu": 1}),
    (("RUNNABLE", "SLEEPING"), {"event": "wall"}, ["RUNNABLE"], {"wall": 1}),
    (("RUNNABLE", "SLEEPING"), {}, ["RUNNABLE", "SLEEPING"], {"wall": 2}),
    (("DEFAULT",), {"event": "cache-misses"}, ["DEFAULT"], {"cache-misses": 1}),
])
def test_settings_and_thread_states_tell_cpu_from_wall(read, states, settings, used, events):
    chunk = JfrChunk(states=states, **settings)
    for state in used:
        chunk.sample("main", state=state)
    assert {event["name"]: event["total"] for event in read.info(bytes(chunk))["events"]} == events


def test_each_chunk_has_its_own_keys_and_a_later_one_can_hold_the_default_event(read):
    first = JfrChunk(event="cpu").sample("x;y", kind="profiler.Malloc", size=1)
    second, third = JfrChunk(start=1_700_000_010).sample("a;b"), JfrChunk(start=1_700_000_020).sample("b;a", times=2)
    assert read.stacks(bytes(first) + bytes(second) + bytes(third)) == {"a;b": 1, "b;a": 2}


@pytest.mark.parametrize("args, total", [
    (["--thread", "^worker-"], 3), (["--tid", 11], 6), (["--pid", 4242], 9), (["--pid", 1], 0),
    (["--space", "kernel"], 3),
    (["--since", "5s"], 3), (["--until", "2023-11-14T22:13:25Z"], 6), (["--since", "8s"], 0),
    (["--event", "wall", "--idle", "--tid", 12, "--since", "2s", "--until", "6s"], 4),
])
def test_filters(read, args, total):
    assert read.top(MIXED, *args)["total"] == total


def test_stacks_can_start_with_their_thread(read):
    assert read.stacks(MIXED, "--by-thread", "--focus",
                       "Pool") == {"[worker-1 tid=12];demo/Pool.run;write;vfs_write": 3}


def patched(offset, layout, *values):
    return MIXED[:offset] + struct.pack(layout, *values) + MIXED[offset + struct.calcsize(layout):]


@pytest.mark.parametrize("unfinished",
                         [MIXED[:3], MIXED[:-1], patched(8, ">3Q", 0x40000000, 0, 0), patched(64, "B", 1)],
                         ids=["header", "cut", "async-profiler", "JDK"])
def test_an_unfinished_last_chunk_is_left_out(read, unfinished):
    assert read.top(MIXED + unfinished)["total"] == 9
    assert "not finished" in read.notes(MIXED + unfinished)


def test_refusals(read):
    assert "no finished chunk" in read.refusal(MIXED[:-1])
    assert "damaged" in read.refusal(patched(8, ">Q", 0))
    assert "version 0.9" in read.refusal(patched(4, ">HH", 0, 9))
    assert f"chunk at byte {len(MIXED)} is damaged" in read.refusal(MIXED + b"something else")
    empty_event = JfrChunk().sample("main")
    empty_event.events.append(b"\0\0")
    assert "impossible size" in read.refusal(bytes(empty_event))
    assert "it holds cpu, wall, alloc, lock, nativemem" in read.refusal(MIXED, "--event", "cache-misses")
    assert "it has samples, ns" in read.refusal(MIXED, "--metric", "bytes")
    assert "cannot filter by cpu" in read.refusal(MIXED, "--cpu", 0, status=2)


def test_a_negative_duration_weighs_nothing_and_is_reported(read):
    chunk = JfrChunk().sample("a", kind="jdk.JavaMonitorEnter", duration=-5).sample("b", kind="jdk.JavaMonitorEnter",
                                                                                    duration=2)
    assert read.kind(bytes(chunk)) == ("lock", "ns", 2000)
    assert "negative" in read.notes(bytes(chunk))


def test_stacks_that_the_recorder_cut_are_reported(read):
    chunk = JfrChunk().sample("a;b").sample("c;d", kind="profiler.Malloc", size=8, truncated=1)
    assert "outer frames" not in read.notes(bytes(chunk))
    chunk.sample("e;f", truncated=1)
    assert read.stacks(bytes(chunk)) == {"a;b": 1, "e;f": 1}
    assert "outer frames" in read.notes(bytes(chunk))
