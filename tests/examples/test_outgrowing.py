"""The commands of docs/outgrowing.md: train here, resume on two PyTorch processes, come back."""

import os
import re
import shlex
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from support import check

import tinygrad_edu as T

ROOT = Path(__file__).resolve().parents[2]
PAGE = (ROOT / "docs" / "outgrowing.md").read_text("utf-8")
SESSION = re.search(r"```console\n(.*?)```", PAGE, re.DOTALL)[1]
HERE, TWO_PROCESSES, BACK = (step.splitlines() for step in SESSION.split("$ ")[1:])


def run(command, *options):
    """Run a command of the page, on the CPU and on loopback, and return what it prints."""
    program, *args = (str(ROOT / x) if x.endswith(".py") else x for x in shlex.split(command))
    launcher = {"python": [], "torchrun": ["-m", "torch.distributed.run"]}[program]
    loopback = next(name for _, name in socket.if_nameindex() if name.lower().startswith("lo"))
    done = subprocess.run(
        [sys.executable, *launcher, *args, *options],
        env={**os.environ, "CUDA_VISIBLE_DEVICES": "", "GLOO_SOCKET_IFNAME": loopback},
        capture_output=True,
        text=True,
        timeout=180,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()


def assert_prints(command, *expected):
    for line, wanted in zip(run(command), expected, strict=True):
        (words, _, loss), (wanted_words, _, wanted_loss) = (
            x.partition(": loss ") for x in (line, wanted)
        )
        assert words == wanted_words
        assert float(loss or 0) == pytest.approx(float(wanted_loss or 0), abs=1.5e-4)


def assert_as_if_it_had_stayed(tolerance):
    """The checkpoint equals that of one unbroken run on this package."""
    moved = T.load("spirals.pt")
    run(HERE[0], "--epochs", str(moved["epoch"]), "--checkpoint", "stayed.pt")
    stayed = T.load("stayed.pt")
    assert moved["scheduler"] == stayed["scheduler"]
    assert moved["optimizer"]["param_groups"] == stayed["optimizer"]["param_groups"]
    pairs = [(moved["model"], stayed["model"])]
    pairs += [(moved["optimizer"]["state"][i], x) for i, x in stayed["optimizer"]["state"].items()]
    for actual, expected in pairs:
        assert actual.keys() == expected.keys()
        for key in expected:
            check(actual[key], expected[key].numpy(), rtol=0, atol=tolerance)


def test_resuming_here_changes_nothing():
    assert_prints(*HERE)
    run(HERE[0], "--epochs", "6")
    assert_as_if_it_had_stayed(tolerance=0)


@pytest.mark.usefixtures("torch")
def test_two_pytorch_processes_carry_on_as_we_would_have():
    assert_prints(*HERE)
    assert_prints(*TWO_PROCESSES)
    assert_as_if_it_had_stayed(tolerance=1e-5)
    assert_prints(*BACK)


@pytest.mark.usefixtures("torch")
def test_one_pytorch_process_does_too():
    run(HERE[0])
    run("python examples/outgrowing.py --epochs 6")
    assert_as_if_it_had_stayed(tolerance=1e-5)


def test_the_excerpts_are_the_script_s():
    script = (ROOT / "examples" / "outgrowing.py").read_text("utf-8")
    lines = "".join(re.findall(r"```py\n(.*?)```", PAGE, re.DOTALL)).splitlines()
    assert lines and [line for line in lines if line.strip() not in script] == []
