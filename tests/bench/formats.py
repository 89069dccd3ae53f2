"""Reading: CPU time beside md5sum's over the same bytes, and time and memory at ten times the largest usual size."""
import os
import random
import subprocess
import sys
import tempfile
from pathlib import Path

from support.harness import CLI, SHARED

MB = 10 ** 6


def measure(*command):
    """CPU seconds and peak resident megabytes. GNU time starts the command, as a child of ours inherits our peak."""
    before = os.times()
    result = subprocess.run(["time", "-f", "%M", *command], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE,
                            check=True)
    after = os.times()
    seconds = after.children_user + after.children_system - before.children_user - before.children_system
    return seconds, int(result.stderr.split()[-1]) * 1024 / MB


def write_collapsed(path, size):
    """The same 2,000 stacks again and again, so the file grows and its tree does not."""
    generator = random.Random(1)
    block = "".join(";".join(f"org/apache/spark/sql/Operator{generator.randrange(depth // 8 + 1)}.next{depth}"
                             for depth in range(60)) + " 1\n" for _ in range(2000)).encode()
    with open(path, "wb") as out:
        for _ in range(size // len(block)):
            out.write(block)


def write_graph(path, size):
    """A 2.x page in which every frame is a new node, so the tree grows with the file."""
    names = [f"org/apache/spark/sql/execution/Operator{number}.next" for number in range(5000)]
    n_stacks = size // (100 * 75)
    with open(path, "w") as out:
        out.write(f"<!DOCTYPE html>\n<script>\nf(0,0,{n_stacks},3,'all')\n")
        for stack in range(n_stacks):
            out.write(f"f(1,{stack},1,3,'[task tid={stack}]')\n")
            out.write("".join(f"f({level},{stack},1,1,'{names[(stack + level) % 5000]}')\n" for level in range(2, 101)))
        out.write("</script></html>\n")


def main():
    print(f"{'constructed input':<18}{'MB':>6}{'CPU s':>8}{'x md5sum':>10}{'peak MB':>9}")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "profile"
        for name, write, usual in [("collapsed", write_collapsed, 200 * MB), ("2.x HTML", write_graph, 60 * MB)]:
            for size in (usual, 10 * usual):
                write(path, size)
                seconds, peak = measure(CLI, "top", path)
                ratio = seconds / measure("md5sum", path)[0]
                print(f"{name:<18}{path.stat().st_size / MB:>6.0f}{seconds:>8.2f}{ratio:>10.2f}{peak:>9.0f}")
    if not SHARED.is_dir():
        print("Skipped the recorded profiles: ../shared is absent.")
        return 0
    print("Recorded profiles:", flush=True)
    return subprocess.run([sys.executable, SHARED / "tools/check-speed"],
                          env={**os.environ, "FLAMEWATCH": str(CLI)}).returncode


if __name__ == "__main__":
    sys.exit(main())
