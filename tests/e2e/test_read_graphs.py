"""Flame graphs: the two HTML encodings and SVG."""
import random

import pytest

from support.profiles import STACKS, html2, html4, page, reverse, svg

ODD = {"main;it's a\\b": 1, "main;a\\": 2, "main;</script> & \"x\"": 3, "main;名前.計算": 4, "main;名簿": 5, "main;f(1,2)": 6}
JAVA = {"[pool tid=1];java/lang/Thread.run;a/B.work;a/B.parse": 5, "[pool tid=1];java/lang/Thread.run;a/B.work": 2,
        "[gc tid=2];clone3;start_thread;collect": 3}


@pytest.mark.parametrize("write", [html2, html4, svg])
def test_random_trees_and_odd_names_come_back_exactly(read, write):
    generator = random.Random(1)
    stacks = {";".join(["main", *(f"p/C{generator.randrange(4)}.run" for _ in range(generator.randrange(7)))]):
              generator.choice([1, 1, 7, 2 ** 33]) for _ in range(300)}
    assert read.stacks(write(stacks)) == stacks
    assert read.stacks(write(ODD)) == ODD


@pytest.mark.parametrize("write", [html2, html4, svg])
def test_a_newline_in_a_name(read, write):
    assert read.selfs(write({"[two\nlines tid=1]": 3, "main": 1}), "--raw") == {"[two\nlines tid=1]": 3, "main": 1}


def test_a_shared_prefix_may_end_inside_a_character(read):
    script = "const cpool = [\n'all',\n' 名前',\n'$\udcb0\udcbf'\n];\nn(3,3)\nu(11,1)\nn(19,2)".replace("前", "粿")
    assert read.selfs(page("x", script), "--raw") == {"名粿": 1, "名簿": 2}


def test_a_long_name_that_2x_cut_off_loses_no_frame(read):
    cut = ("f(1,0,5,4,'" + "T" * 5000)[:4094]
    assert read.stacks(page("x", f"f(0,0,5,3,'all')\n{cut}f(2,1,4,3,'leaf')")) == {cut[11:]: 1, cut[11:] + ";leaf": 4}


def test_svg_frames_may_come_in_any_order(read):
    assert read.stacks(svg(JAVA, lambda boxes: random.Random(2).sample(boxes, len(boxes)))) == JAVA


@pytest.mark.parametrize("palette, kernel", [("[0x50e150, 30, 30, 30],", 2), ("[0xb2e1b2, 20, 20, 20],", 5)])
def test_the_palette_tells_what_the_type_numbers_mean(read, palette, kernel):
    [function] = read.top(page("x", f"{palette}\nf(0,0,1,3,'all')\nf(1,0,1,{kernel},'schedule')"))["functions"]
    assert function["class"] == "kernel"


def test_a_leaf_is_split_by_jit_tier(read):
    content = page("x", "f(0,0,10,3,'all')\nf(1,0,10,1,'a/B.c',1,2,3)")
    assert read.stacks(content, "--marks") == {"a/B.c_[j]": 7, "a/B.c_[0]": 3}


@pytest.mark.parametrize("inverted", ["true", "false"])
def test_the_tree_tells_reversed_from_upside_down(read, inverted):
    flag = f"let inverted = {inverted}"
    turned = {";".join([frames[0], *frames[:0:-1]]): weight for stack, weight in JAVA.items()
              if (frames := stack.split(";"))}
    assert read.stacks(html4(JAVA, flag=flag)) == JAVA
    assert read.stacks(html4(turned, flag=flag)) == JAVA
    assert "guessed" in read.notes(html4(turned, flag=flag))
    assert read.stacks(html4(turned, flag=flag), "--reversed", "no") == turned
    assert read.stacks(html4(JAVA, flag=flag), "--reversed", "yes") == turned


def test_older_graphs_say_that_they_are_reversed(read):
    content = html2(reverse(STACKS), flag="var reverse = true")
    assert read.stacks(content) == STACKS and not read.notes(content)
    assert read.stacks(svg(reverse(STACKS), row=16)) == STACKS


def test_without_known_roots_the_narrow_end_is_the_root(read):
    stacks = {"x;a": 4, "x;b": 3, "x;c": 3}
    assert read.stacks(html4(stacks, flag="let inverted = true")) == stacks
    assert read.stacks(html4(reverse(stacks), flag="let inverted = true")) == stacks
    assert read.stacks(html4(reverse(stacks))) == reverse(stacks)


def test_minwidth_gaps_keep_the_total_and_are_reported(read):
    content = page("x", "f(0,0,100,3,'all')\nf(1,30,70,3,'main')\nf(2,30,10,3,'a')\nf(2,45,55,3,'b')")
    result = read.top(content)
    assert (result["total"], result["unattributed"]) == (100, 30)
    assert "at least 35 of 100" in read.notes(content)
    assert read.stacks(content) == {"[unattributed]": 30, "main": 5, "main;a": 10, "main;b": 55}


@pytest.mark.parametrize("title, event, unit", [
    ("CPU profile (ns)", "cpu", "ns"), ("Wall clock profile", "wall", "samples"), ("Lock profile (ns)", "lock", "ns"),
    ("Allocation profile (bytes)", "alloc", "bytes"), ("Malloc/free profile", "nativemem", "samples"),
    ("cache-misses", "cache-misses", "samples"), ("cycles (total)", "cpu", "cycles"), ("nightly run", "cpu", "samples"),
])
def test_the_title_gives_event_and_unit(read, title, event, unit):
    assert read.kind(html4(STACKS, title)) == (event, unit, 10)


def test_what_a_page_does_not_hold_is_refused(read):
    assert "no alloc event; it holds cpu" in read.refusal(html4(STACKS), "--event", "alloc")
    assert "no metric 'samples'; it has ns" in read.refusal(html4(STACKS, "CPU profile (ns)"), "--metric", "samples")


def test_idle_threads_of_a_wall_graph_are_left_out_and_counted(read):
    content = html4({"run;work": 2, "run;___pthread_cond_wait;/lib/libc.so.6": 90, "run;a/B.poll": 1,
                     "run;epoll_wait": 7},
                    "Wall clock profile")
    result = read.top(content)
    assert (result["total"], result["idle"]) == (3, 97)
    assert read.top(content, "--idle")["total"] == read.top(content, "--raw")["total"] == 100


@pytest.mark.parametrize("write", [html2, html4, svg])
def test_a_graph_that_is_cut_never_counts(read, write):
    content = write(STACKS)
    for end in (content.index("parse"), len(content) * 4 // 5, len(content) - 4):
        assert "no end" in read.refusal(content[:end])
    assert "after the end" in read.refusal(content * 2)


@pytest.mark.parametrize("script, cause", [
    ("f(0,0,5,3,'all')\nf(2,0,5,3,'a')", "no caller"),
    ("f(0,0,5,3,'all')\nf(1,0,6,3,'a')", "does not fit"),
    ("f(0,0,5,3,'all')\nf(1,0,2,3,'a')\nf(1,1,2,3,'b')", "does not fit"),
    ("f(0,0,5,3,'all')\nf(1,0,x,3,'a')", "malformed"),
    ("f(0,0,5,3,'all')\ngarbage\nf(1,0,2,3,'a')", "no frame"),
    ("const cpool = ['all'];\nn(3,5)\nu(11)", "not in the list"),
    ("const cpool = ['all', '~a'];\nn(3,5)", "shares more"),
    ("const maxdiff = 50;\nconst cpool = ['all'];\nn(3,5)", "flamewatch diff"),
])
def test_damaged_frames_are_refused(read, script, cause):
    assert cause in read.refusal(page("x", script))
