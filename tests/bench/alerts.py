"""False alerts and delay of the detector, on recorded Spark windows that are shuffled, spliced and changed."""
import subprocess
import tempfile
from pathlib import Path

from support.harness import BIN, SHARED, unpack_series

# Windows in which nothing had been changed, from two JVMs that had warmed up.
WARM = {"steady-a": (120, 220), "new-10pct": (0, 60), "new-4pct": (0, 60), "double": (0, 60), "ramp": (0, 50),
        "codec": (0, 50), "blip": (0, 50), "restart": (60, 110)}
COLD = ("steady-a", 0, 120)
RUNS = 32
HELPER = BIN.parent / "tests/bench_alerts"


def pack(series, first, end, folder):
    with tempfile.TemporaryDirectory(dir=folder) as unpacked:
        subprocess.run([HELPER, "pack", folder / "part", *unpack_series(series, unpacked)[first:end]], check=True)
    return (folder / "part").read_bytes()


def main():
    if not SHARED.is_dir():
        print("skipped: ../shared, which holds the recorded series, is absent")
        return
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "warm").write_bytes(b"".join(pack(series, *span, folder) for series, span in WARM.items()))
        (folder / "cold").write_bytes(pack(*COLD, folder))
        subprocess.run([HELPER, "run", folder / "warm", folder / "cold", str(RUNS)], check=True)


if __name__ == "__main__":
    main()
