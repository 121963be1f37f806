"""Programs written for PyTorch, in the manner of different courses, print the same under both."""

import functools
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PROGRAMS = sorted([*ROOT.glob("tests/programs/*.py"), *ROOT.glob("examples/pytorch/*.py")])
DECIMAL = re.compile(r"-?\d+\.(\d+)(?:e([-+]\d+))?")

each_program = pytest.mark.parametrize("program", PROGRAMS, ids=lambda path: path.stem)


@functools.cache
def output(*command):
    result = subprocess.run([sys.executable, *command], cwd=ROOT, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout


@each_program
def test_runs_to_the_end(program):
    text = output("-m", "tinygrad_edu", program)
    assert DECIMAL.search(text) and not re.search(r"\bnan\b", text)


@each_program
def test_prints_what_pytorch_prints(program, torch):
    ours, theirs = output("-m", "tinygrad_edu", program), output(program)
    assert DECIMAL.sub("#", ours) == DECIMAL.sub("#", theirs)
    for a, b in zip(DECIMAL.finditer(ours), DECIMAL.finditer(theirs), strict=True):
        # A value that falls between two printed ones may be rounded either way.
        last_digit = 10.0 ** (int(b[2] or 0) - len(b[1]))
        assert abs(float(a[0]) - float(b[0])) < 1.5 * last_digit, (a[0], b[0])
