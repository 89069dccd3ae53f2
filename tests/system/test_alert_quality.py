"""The detector, with default settings, on recorded Spark series and on constructed Gluten ones."""
import json
import os
import sys

from support.harness import CLI, SHARED, flamewatch, needs_shared, run

pytestmark = needs_shared


def gluten_events(folder, recipe, *args):
    if not any(folder.iterdir()):
        run(sys.executable, SHARED / "tools/make-gluten-series", folder, *recipe, timeout=600)
    return [json.loads(line) for line in flamewatch("replay", folder, "--json", *args, timeout=600).stdout.splitlines()]


def test_recorded_changes_are_found_and_nothing_else():
    result = run(sys.executable, SHARED / "tools/score-alerts", env={**os.environ, "FLAMEWATCH": str(CLI)}, timeout=900)
    assert "6 of 6 changes handled; 0 false alerts" in result.stdout


def test_slower_atomics_are_an_arm_regression_only_on_arm(tmp_path):
    recipe = (2, 110, 70, "^__aarch64_", 6)
    (arm,) = gluten_events(tmp_path, recipe)
    assert (arm["kind"], arm["rules"][0], arm["cause"]) == ("arm_regression", "outline-atomics", "rule:outline-atomics")
    assert arm["function"].startswith("__aarch64_") and "-march" in arm["advice"]
    (x86,) = gluten_events(tmp_path, recipe, "--arch", "x86")
    assert (x86["kind"], x86["function"], x86["rules"]) == ("regression", arm["function"], [])


def test_days_of_unchanged_stages_are_quiet(tmp_path):
    assert gluten_events(tmp_path, (1, 5000)) == []
