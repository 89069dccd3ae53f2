"""A short run of each libFuzzer target from fixed seeds. docs/formats.md says how to run them for longer."""
import os

import pytest

from fuzz import seeds
from support.harness import ROOT, run

TARGETS = sorted(path.stem for path in (ROOT / "tests/fuzz").glob("fuzz_*.c"))
BUILD = ROOT / "build-fuzz"
RUNS = 3000


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    run("cmake", "-S", ROOT, "-B", BUILD, "-DCMAKE_C_COMPILER=clang", "-DFW_FUZZ=ON", "-DFW_COLLECTOR=OFF", timeout=600)
    for target in TARGETS:
        run("cmake", "--build", BUILD, "--parallel", os.cpu_count(), "--target", target, timeout=1800)
    folder = tmp_path_factory.mktemp("corpus")
    seeds.write(folder)
    return folder


@pytest.mark.parametrize("target", TARGETS)
def test_no_input_breaks_a_reader(corpus, tmp_path, target):
    inputs = corpus / target.removeprefix("fuzz_")
    inputs.mkdir(exist_ok=True)
    result = run(BUILD / "tests" / target, inputs, "-seed=1", f"-runs={RUNS}", "-max_len=8192", cwd=tmp_path,
                 timeout=900)
    assert f"Done {RUNS} runs" in result.stderr
