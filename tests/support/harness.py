"""What the end-to-end tests, system tests and benchmarks share: paths, running the programs, and waiting."""
import contextlib
import json
import os
import socket
import subprocess
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
SHARED = ROOT.parent / "shared"
BIN = Path(os.environ.get("FLAMEWATCH_BIN", ROOT / "build/bin")).resolve()
CLI, AGENT, COLLECTOR = (BIN / name for name in ("flamewatch", "flamewatch-agent", "flamewatch-collector"))

needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="../shared, which holds the recorded profiles, is absent")
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root")


def run(*command, status=0, timeout=120, **options):
    """Runs a command and checks its exit status (None: any). Output is text unless text=False."""
    if options.setdefault("text", True):
        options.setdefault("errors", "replace")
    result = subprocess.run([str(word) for word in command], capture_output=True, timeout=timeout, **options)
    assert status in (None, result.returncode), \
        f"{command} gave {result.returncode}:\n{result.stdout[-2000:]}\n{result.stderr[-4000:]}"
    assert not options["text"] or "Sanitizer" not in result.stderr, result.stderr[-4000:]
    return result


def flamewatch(*args, **options):
    return run(CLI, *args, **options)


def flamewatch_json(*args, **options):
    return json.loads(flamewatch(*args, **options).stdout)


def wait_for(what, condition, seconds=60):
    """Returns the first true result of condition()."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"waited {seconds} s for {what}"
        time.sleep(0.05)
    return result


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextlib.contextmanager
def running(*command, log, **options):
    """Runs a daemon, with its output appended to the file `log`, until the block ends."""
    with open(log, "ab") as out:
        process = subprocess.Popen([str(word) for word in command], stdout=out, stderr=out, **options)
    try:
        yield process
    finally:
        process.terminate()
        try:
            process.wait(30)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()
    text = Path(log).read_text(errors="replace")
    assert "Sanitizer" not in text and "runtime error:" not in text, text[-4000:]


def unpack_series(name, folder):
    """Unpacks a recorded series, and returns its profiles in order."""
    run("tar", "-I", "zstd --long=31", "-xf", SHARED / f"series/{name}.tar.zst", "-C", folder, "--exclude=truth.json")
    return sorted(Path(folder).rglob("profile-*"))
