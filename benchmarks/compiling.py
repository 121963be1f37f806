"""Time compiled training steps beside the other compilers, and print tables in microseconds.

Each framework runs in its own process, the frameworks take turns, and each figure is a median.
Run nothing else meanwhile.
"""

import argparse
import functools
import importlib
import json
import math
import subprocess
import sys
import time
from statistics import median

import numpy as np
from environment import ENVIRONMENT
from steps import measure
from workloads import OTHER_NETWORKS, WORKLOADS, by_hand, jax_jit, pytorch_style

NETWORKS = WORKLOADS | OTHER_NETWORKS
NATIVE, NUMPY, EAGER = 'backend="native"', 'backend="numpy"', "tinygrad_edu, eager"
HAND, JIT, SCAN = "NumPy by hand", "jax.jit", "JAX, the loop in lax.scan"
STEPS_IN_A_SCAN = 100


def compiled(package, **options):
    """`compile` is called in the first step, so that what it imports is counted."""

    def lazily(step):
        make = functools.cache(lambda: importlib.import_module(package).compile(step, **options))
        return lambda *batch: make()(*batch)

    return lambda work: pytorch_style(work, package, compile=lazily)


def ours(backend):
    def build(work):
        import tinygrad_edu

        wrap = functools.partial(tinygrad_edu.compile, backend=backend, fullgraph=True)
        return pytorch_style(work, compile=wrap)

    return build


BUILDERS = {
    NATIVE: ours("native"),
    NUMPY: ours("numpy"),
    EAGER: pytorch_style,
    HAND: by_hand,
    JIT: jax_jit,
    SCAN: lambda work: jax_jit(work, STEPS_IN_A_SCAN),
    "torch.compile": compiled("torch"),
}
FROM_COLD = {
    NATIVE: compiled("tinygrad_edu", backend="native"),
    NUMPY: compiled("tinygrad_edu", backend="numpy"),
    JIT: jax_jit,
}


def step_time(name, work):
    first, last, microseconds = measure(BUILDERS[name](work))
    return first, last, microseconds / (STEPS_IN_A_SCAN if name == SCAN else 1)


def start_time(name, work):
    """Milliseconds from the first call until the step runs compiled. Ours does on its second."""
    step, start = FROM_COLD[name](work), time.perf_counter()
    losses = [step().item() for _ in range(2)]
    return *losses, (time.perf_counter() - start) * 1e3


def best_rate():
    """Multiplications per microsecond in NumPy's float32 matrix product, on all cores."""
    a, out, times = np.ones((1024, 1024), np.float32), np.empty((1024, 1024), np.float32), []
    for _ in range(40):
        start = time.perf_counter()
        np.matmul(a, a, out=out)
        times.append(time.perf_counter() - start)
    return 1024**3 / min(times) / 1e6


def in_own_process(*what):
    command = [sys.executable, __file__, "--worker", *what]
    return json.loads(subprocess.check_output(command, env=ENVIRONMENT))


def compare(timer, names, work, rounds):
    runs = [{name: in_own_process(timer, name, work) for name in names} for _ in range(rounds)]
    for name, (first, last, _) in runs[0].items():
        if not (math.isclose(first, runs[0][NATIVE][0], rel_tol=1e-4) and last < first):
            sys.exit(f"{name} is not training {work} as the others are: {first} to {last}.")
    return {name: median(run[name][2] for run in runs) for name in names}


def column(work, peers, rounds, rate):
    names = [x for x in BUILDERS if x in (NATIVE, NUMPY) or any(peer in x for peer in peers)]
    times = compare("step", [x for x in names if x != HAND or work in WORKLOADS], work, rounds)
    limit = NETWORKS[work].multiplications / rate
    cells = {name: f"{t:.0f}" if t > 100 else f"{t:.1f}" for name, t in times.items()}
    cells["The products alone, at BLAS's best rate"] = f"{limit:.3g}"
    for peer, us in (JIT, NATIVE), (HAND, NUMPY):
        if peer in times:
            cells[f"**{peer} / {us}**"] = f"**{times[peer] / times[us]:.2f}x**"
    starts = compare("start", [x for x in FROM_COLD if x in names], work, rounds)
    return cells | {f"Milliseconds to start, {x}": f"{t:.0f}" for x, t in starts.items()}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--peers", nargs="+", default=[""], help="parts of the peers' names")
    parser.add_argument("--workloads", nargs="+", choices=NETWORKS, default=list(WORKLOADS))
    parser.add_argument("--worker", nargs="+", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.worker == ["rate"]:
        print(best_rate())
    elif args.worker:
        timer, name, work = args.worker
        print(json.dumps({"step": step_time, "start": start_time}[timer](name, NETWORKS[work])))
    else:
        rate = max(in_own_process("rate") for _ in range(3))
        columns = [column(work, args.peers, args.rounds, rate) for work in args.workloads]
        rows = {name: [x.get(name, "") for x in columns] for name in columns[0]}
        for name, cells in {"": args.workloads, "---": ["--:"] * len(columns), **rows}.items():
            print("|", " | ".join([name, *cells]), "|")
