"""SPAA 1.0, against its specification."""
import pytest

from support.profiles import ndjson, spaa_frames, spaa_header, spaa_sample, spaa_stack, spaa_window, timed_spaa

HEADER, FRAMES = spaa_header(), spaa_frames("main", "a", "b")  # lines 1 to 5


def spaa(*records):
    return ndjson(HEADER, *FRAMES, *records)


def frame(number, name, **more):
    return {"type": "frame", "id": number, "func": name, "dso": 1, "kind": "user", **more}


def exclusive(leaf, value):
    return {"frame": leaf, "weights": [{"metric": "period", "value": value}]}


def test_both_frame_orders(read):
    assert read.stacks(spaa(spaa_stack("A", [2, 1]))) == {"main;a": 10}
    assert read.stacks(ndjson(spaa_header(order="root_to_leaf"), *FRAMES, spaa_stack("A", [2, 1]))) == {"a;main": 10}


def test_metrics(read):
    weights = {"alloc_bytes": 4096, "alloc_count": 4, "live_bytes": 1024}
    content = ndjson(spaa_header("alloc_bytes", name="malloc", kind="allocation"), *FRAMES,
                     spaa_stack("A", [2, 1], {"event": "malloc"}, weights))
    assert read.kind(content) == read.kind(content, "--event", "malloc") == ("alloc", "bytes", 4096)
    assert read.kind(content, "--metric", "live_bytes") == ("alloc", "bytes", 1024)
    assert read.kind(content, "--metric", "samples") == ("alloc", "samples", 4)
    assert "it has alloc_bytes, alloc_count, live_bytes" in read.refusal(content, "--metric", "peak_bytes")


def test_the_exclusive_weight_is_the_leafs_own(read):
    result = read.top(spaa(spaa_stack("A", [2, 1], exclusive=exclusive(2, 4))))
    assert (result["total"], result["unattributed"]) == (10, 6)
    assert result["functions"][0] == {"name": "a", "self": 4, "total": 10, "class": "cpp"}


def test_related_user_and_kernel_stacks_count_once(read):
    content = spaa(spaa_stack("U", [2, 1], stack_type="user", related_stacks=["K"]),
                   spaa_stack("K", [3], weights={"period": 7}, stack_type="kernel", related_stacks=["U"]),
                   spaa_stack("L", [3], weights={"period": 1}, stack_type="kernel"))
    assert read.stacks(content) == {"main;a;b": 7, "main;a": 3, "b": 1}
    assert read.top(content, "--space", "kernel")["total"] == 8


def test_inlined_frames_source_lines_and_missing_symbols(read):
    content = spaa(frame(4, "outer", ip="0x1", inline_depth=0), frame(7, "0x4011", func_resolved=False),
                   frame(5, "inner", ip="0x1", inlined=True, inline_depth=1, srcline="x.c:1"),
                   frame(6, "inner", ip="0x1", inlined=True, inline_depth=1, srcline="x.c:2"),
                   spaa_stack("A", [5, 4]), spaa_stack("B", [6, 4], weights={"period": 20}), spaa_stack("C", [7, 4]))
    assert read.top(content)["functions"][0] == {"name": "inner", "self": 30, "total": 30, "class": "cpp",
                                                 "location": "x.c:2"}
    assert read.selfs(content) == {"inner": 30, "app": 10}
    assert read.selfs(content, "--raw") == {"inner": 30, "0x4011": 10}


def test_one_id_may_serve_several_threads_and_may_be_a_large_number(read):
    content = spaa({"type": "thread", "pid": 7, "tid": 9, "comm": "second"},
                   spaa_stack(2 ** 64 - 1, [2, 1], {"tid": 8, "comm": "first", "pid": 6}),
                   spaa_stack(2 ** 64 - 1, [2, 1], {"tid": 9}, {"period": 1}), spaa_sample(2 ** 64 - 1, 1, 11))
    assert [read.top(content, *args)["total"] for args in ([], ["--thread", "first"], ["--pid", 7])] == [11, 10, 1]


@pytest.mark.parametrize("args, stacks", [
    (["--since", "2s"], {"main;a": 20, "main;b": 5}), (["--until", "1s", "--metric", "samples"], {"main;a": 1}),
    (["--thread", "second"], {"main;a": 20, "main;b": 5}), (["--cpu", 1], {"main;b": 5}),
])
def test_sample_records_answer_filters(read, args, stacks):
    assert read.stacks(timed_spaa(), *args) == stacks


def test_window_records_answer_time_filters_and_overlaps_count_once(read):
    content = spaa(spaa_stack("A", [2, 1]), spaa_window(0, 1, A=3), spaa_window(0, 2, A=10), spaa_window(1, 2, A=7))
    assert read.top(content, "--since", "1s")["total"] == 7
    assert read.top(content, "--since", "0s")["total"] == 10
    assert "overlap" in read.notes(content, "--since", "0s")


def test_filters_that_the_file_cannot_answer(read):
    assert "cannot filter by time" in read.refusal(spaa(spaa_stack("A", [1])), "--since", "1s", status=2)
    assert "cannot filter by tid" in read.refusal(spaa(spaa_stack("A", [1])), "--tid", 1, status=2)
    assert "cannot filter by date" in read.refusal(timed_spaa(), "--since", "2026-01-01", status=2)


def test_warnings(read):
    notes = read.notes(ndjson({**HEADER, "source_tool": "mystery"}, *FRAMES, {"type": "later"},
                              spaa_stack("A", [1], {"colour": 1, "x_ours": 1}, {"period": 0})))
    assert all(word in notes for word in ("mystery", "later", "colour", "period of 0")) and "x_ours" not in notes


@pytest.mark.parametrize("content, cause", [
    (ndjson(FRAMES[0], HEADER), "line 1: the header must be the first"),
    (spaa(HEADER), "line 6: a second header"),
    (ndjson({**HEADER, "frame_order": "up"}), "line 1: frame_order"),
    (ndjson({**HEADER, "version": "2.0"}), "version '2.0'"),
    (spaa(frame(4, "f", dso=9)), "line 6: the frame refers to dso 9"),
    (spaa(frame(3, "f")), "line 6: frame 3 is defined twice"),
    (spaa(spaa_stack("A", [9])), "line 6: the stack refers to frame 9"),
    (spaa(spaa_stack("A", [1], weights={"samples": 1})), "line 6: the stack's weights lack the primary metric"),
    (spaa(spaa_stack("A", [1], weights={"period": -1})), "line 6: the value of period"),
    (spaa(spaa_stack("A", [1], {"event": "other"})), "line 6: the event 'other'"),
    (spaa(spaa_stack("A", [1, 2], exclusive=exclusive(2, 10))),
     "line 6: the frames are not in the header's frame_order"),
    (spaa(frame(4, "f", ip="0x1", inline_depth=0), frame(5, "g", ip="0x1", inline_depth=1), spaa_stack("A", [4, 5, 1])),
     "line 8: the frames are not in the header's frame_order"),
    (spaa(spaa_sample("Z", 1, 1), spaa_stack("A", [1])), "line 6: stack Z is not defined"),
    (spaa() + "{broken\n", "line 6: not one JSON record"),
    (spaa(spaa_stack("A", [1]))[:-9], "line 6: the file ends in the middle"),
], ids=lambda value: "" if value.startswith("{") else value)
def test_invalid_files_are_refused_with_the_line(read, content, cause):
    assert cause in read.refusal(content)
