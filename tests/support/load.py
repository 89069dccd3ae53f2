"""Runs the load generator, tests/bench/load.c."""
import json
import subprocess

from support.harness import BIN

PROGRAMS = BIN.parent / "tests"


def start_load(paths, *collectors, **options):
    command = [PROGRAMS / "bench_load", *(f"--{key.replace('_', '-')}={value}" for key, value in options.items())]
    for collector in collectors:
        command += collector.client_flags
    return subprocess.Popen([str(word) for word in [*command, *paths]], stdout=subprocess.PIPE, text=True)


def finish_load(process, timeout=300):
    """Returns what was acknowledged."""
    try:
        output = process.communicate(timeout=timeout)[0]
    finally:
        process.kill()
    assert process.returncode == 0, "the load generator failed"
    return json.loads(output or "{}")


def run_load(paths, *collectors, **options):
    return finish_load(start_load(paths, *collectors, **options))


def stored(collector, **selection):
    """The profiles in the list and the weight of the merged tree, to compare with "acknowledged" and "total"."""
    return (collector.get("profiles", limit=1, **selection)["count"],
            collector.get("merged", max_nodes=100, **selection)["total"])
