"""Time one training step beside the peers, and print a table in microseconds.

Each framework runs in its own process, the frameworks take turns, and each figure is a median.
Run nothing else meanwhile.
"""

import argparse
import json
import math
import subprocess
import sys
import time
from statistics import median

from environment import ENVIRONMENT
from workloads import BUILDERS, WORKLOADS


def measure(step, seconds=0.3):
    """The first loss, the last loss, and the median time of a step."""
    first, times, end = step().item(), [], time.perf_counter() + seconds
    while len(times) < 5 or time.perf_counter() < end:
        start = time.perf_counter()
        for _ in range(20):
            loss = step()
        last = loss.item()  # Waits for the result.
        times.append((time.perf_counter() - start) / 20 * 1e6)
    return first, last, median(times)


def in_own_process(framework, work):
    command = [sys.executable, __file__, "--worker", framework, work]
    return json.loads(subprocess.check_output(command, env=ENVIRONMENT))


def compare(frameworks, work, rounds):
    """Each framework's median time on one workload."""
    runs = [{name: in_own_process(name, work) for name in frameworks} for _ in range(rounds)]
    for name, (first, last, _) in runs[0].items():
        if not (math.isclose(first, runs[0]["tinygrad_edu"][0], rel_tol=1e-4) and last < first):
            sys.exit(f"{name} is not training {work} as the others are: {first} to {last}.")
    return {name: median(run[name][2] for run in runs) for name in frameworks}


def print_table(times, works):
    rows = {
        name: [f"{t:.0f}" if t > 100 else f"{t:.1f}" for t in row] for name, row in times.items()
    }
    pytorch = [row for name, row in times.items() if name.startswith("PyTorch")]
    if pytorch:
        columns = zip(times["tinygrad_edu"], *pytorch, strict=True)
        rows["Faster PyTorch / ours"] = [f"{min(theirs) / ours:.2f}x" for ours, *theirs in columns]
    for name, cells in {"": works, "---": ["---"] * len(works), **rows}.items():
        print("|", " | ".join([name, *cells]), "|")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--peers", default="", help="only the peers whose names contain this")
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS, default=list(WORKLOADS))
    parser.add_argument("--worker", nargs=2, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.worker:
        framework, work = args.worker
        print(json.dumps(measure(BUILDERS[framework](WORKLOADS[work]))))
    else:
        names = [name for name in BUILDERS if name == "tinygrad_edu" or args.peers in name]
        columns = [compare(names, work, args.rounds) for work in args.workloads]
        print_table({name: [column[name] for column in columns] for name in names}, args.workloads)
