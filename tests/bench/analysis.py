"""What analysis costs beside reading, on a recorded Spark series."""
import sys
import tempfile

from support.harness import BIN, SHARED, run, unpack_series

if not SHARED.is_dir():
    print("skipped: ../shared, which holds the recorded profiles, is absent")
    sys.exit()
with tempfile.TemporaryDirectory() as folder:
    unpack_series("steady-a", folder)
    print(run(BIN.parent / "tests/bench_analysis", folder, timeout=600).stdout, end="")
