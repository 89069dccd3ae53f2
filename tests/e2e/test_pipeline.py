"""The main job, from a file in a directory to the collector and a webhook, judged by the checks in ../shared."""
import os
import sys

import pytest

from support.harness import CLI, SHARED, needs_shared, run


@needs_shared
@pytest.mark.parametrize("check", ["main-job", "crashes", "access"])
def test_check_pipeline(check):
    run(sys.executable, SHARED / "tools/check-pipeline", check, env={**os.environ, "FLAMEWATCH": str(CLI)}, timeout=600)
