"""How much `learn.diagnose` slows training, and what merely importing `learn` costs.

Each setting runs in its own process, the settings take turns, and each figure is a median.
Run nothing else meanwhile.
"""

import argparse
import contextlib
import importlib
import subprocess
import sys
import time
from statistics import median

from environment import ENVIRONMENT
from workloads import WORKLOADS, pytorch_style

SETTINGS = ("plain", "imported", "watched")


def measure(setting, work, steps):
    """Microseconds a step, over a whole short run with the reading of its findings."""
    learn = None if setting == "plain" else importlib.import_module("tinygrad_edu.learn")
    step = pytorch_style(WORKLOADS[work])
    for _ in range(20):  # Let the engine unroll its loops.
        step()
    start = time.perf_counter()
    with learn.diagnose() if setting == "watched" else contextlib.nullcontext() as report:
        for _ in range(steps):
            step()
    if report is not None and report.findings:
        sys.exit(f"{work} is healthy, but {report}")
    return (time.perf_counter() - start) / steps * 1e6


def in_own_process(setting, work, steps):
    command = [sys.executable, __file__, "--steps", str(steps), "--worker", setting, work]
    return float(subprocess.check_output(command, env=ENVIRONMENT))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=300, help="of each run (default: 300)")
    parser.add_argument("--rounds", type=int, default=5, help="runs of each (default: 5)")
    parser.add_argument("--worker", nargs=2, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.worker:
        print(measure(*args.worker, args.steps))
        return
    print("| Workload | Step (µs) | With `learn` imported | Under `diagnose` |\n|---|--:|--:|--:|")
    for work in WORKLOADS:
        runs = [[in_own_process(x, work, args.steps) for x in SETTINGS] for _ in range(args.rounds)]
        plain, imported, watched = map(median, zip(*runs, strict=True))
        print(f"| {work} | {plain:.0f} | {imported / plain:.2f}x | {watched / plain:.2f}x |")


if __name__ == "__main__":
    main()
