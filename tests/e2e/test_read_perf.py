"""The text of `perf script`."""
import pytest

from support.profiles import perf_sample

SAMPLES = (perf_sample("main;read;vfs_read_[k]", "GC Thread 1", "7/8", cpu=0, time=100, period=300)
           + perf_sample("main;work", "app", "7/9", cpu=1, time=101, period=20)
           + perf_sample("main;work", "other", "5/5", cpu=1, time=103, period=1)
           + perf_sample("main;miss", event="cache-misses:u", time=103, period=50))


def test_samples_weigh_their_period_and_events_stay_apart(read):
    assert read.stacks(SAMPLES) == {"main;read;vfs_read": 300, "main;work": 21}
    assert read.kind(SAMPLES) == ("cpu", "ns", 321)
    assert read.kind(SAMPLES, "--metric", "samples") == ("cpu", "samples", 3)
    assert read.kind(SAMPLES, "--event", "cache-misses") == ("cache-misses:u", "events", 50)


def test_two_counters_of_cpu_time_do_not_mix(read):
    content = perf_sample("a", event="armv8_pmuv3_0/cycles/", period=7) + perf_sample("b", event="cpu-clock", period=2)
    assert read.kind(content) == ("cpu", "cycles", 7)
    assert read.kind(content, "--event", "cpu-clock") == ("cpu-clock", "ns", 2)
    assert "left out; --event cpu-clock" in read.notes(content)
    assert "left out" not in read.notes(SAMPLES)


@pytest.mark.parametrize("args, total", [
    (["--thread", "^GC Thread 1$"], 300), (["--pid", 7], 320), (["--tid", 9], 20), (["--cpu", 1], 21),
    (["--space", "user"], 21),
    (["--since", "1s", "--until", "3s"], 20),
])
def test_filters(read, args, total):
    assert read.top(SAMPLES, *args)["total"] == total


@pytest.mark.parametrize("content, stacks", [
    ("# captured on: Thu\n#\napp 8 1.5: cycles:\n\t4a f (/a)\n\t4b main (/a)\n\n", {"main;f": 1}),
    ("app 8 9 cycles:\n        4a f+0x1 (/a)\n        4b main (/a)\n", {"main;f": 9}),
    ("     app     8 [001] 1.5:  9 cycles:  4a f(int)+0x1 (/a)\n     add     8 [001] 1.6:  2 cycles:  4b g (/a)\n",
     {"f(int)": 9, "g": 2}),
    ("app -1/-1 1.5: 9 cycles:\n\t4a T<(x)1>::f(int)\n\t4b g (inlined)\n\t4c h (/a (deleted))\n\n",
     {"h;g;T<(x)1>::f(int)": 9}),
    ("app 8 1.5: 9 cycles:\n\napp 8 1.6: PERF_RECORD_EXIT(8:8)\napp 8 1.7: 1 cycles:\n\t4a f (/a)\n\n",
     {"[unattributed]": 9, "f": 1}),
    ("app 8 1.5: 9 4011 f (/a)\napp 8 1.6: 2 4012 add (/a)\n", {"f": 9, "add": 2}),
    ("app 8 1.5: 7f0000004011 f\napp 8 1.6: 4012 add\n", {"f": 1, "add": 1}),
    ("app 8 [000] 1.5: sched:sched_switch: prev_comm=app prev_pid=8\n\t4a f (/a)\n\n", {"f": 1}),
])
def test_the_fields_depend_on_how_perf_was_run(read, content, stacks):
    assert read.stacks(content) == stacks


@pytest.mark.parametrize("args", [["--thread", "^GC Thread$"], ["--tid", 8], ["--cpu", 1]])
def test_the_mode_field_is_not_part_of_the_thread(read, args):
    content = ("GC Thread 8 [001] K     1.5: 9 cycles:\n\t4a f (/a)\n\n"
               "app 7 [000] U     1.6: 2 cycles:\n\t4a f (/a)\n\n")
    assert read.top(content, *args)["total"] == 9


def test_source_lines_libraries_and_jit_frames(read):
    content = ("app 8 1.5: 9 cycles:\n\t4a f (/a)\n  parse.c:12\n\t4b void a.b.C.run(int)+0x1 (/tmp/perf-8.map)\n\n"
               "app 8 1.6: 2 cycles:\n\t4a [unknown] (/opt/libvelox.so)\n\n")
    functions = read.top(content)["functions"]
    assert [(item["name"], item["class"], item.get("location")) for item in functions] == [
        ("f", "cpp", "parse.c:12"), ("libvelox.so", "other", None), ("a/b/C.run", "java", None)]
    assert read.selfs(content, "--raw") == {"f": 9, "[unknown]": 2}


def test_refusals(read):
    assert "line 6: this is neither" in read.refusal(perf_sample("a;b;c") + "Segmentation fault\n")
    assert "ends in the middle" in read.refusal(SAMPLES[:-8])
    assert "perf script -F +pid" in read.refusal(perf_sample("a", ids="8"), "--pid", 8, status=2)
    assert "not a profile" in read.refusal("server 12 3.5: started: all is well\nserver 12 3.6: stopped: bye\n")
