"""Time every feature beside PyTorch, and print how many times as fast we are: under 1x we lose.

The cases are in operations.py and layers.py, as `FAMILIES = {name: (setup, statements)}`.
`setup(torch, size)` gives the names that the statements use, for a size of 0 (small), 1 (usual) or
2 (ten times that). A statement whose value needs a gradient is timed with its backward pass too.

Each package runs in its own process, the two take turns, and they must give the same values. A
figure is the median, over the rounds, of the best of a few timings. Run nothing else meanwhile.
"""

import argparse
import contextlib
import importlib
import json
import math
import subprocess
import sys
import textwrap
import time
import timeit
import warnings
from statistics import geometric_mean, median

import layers
import operations
from environment import ENVIRONMENT

FAMILIES = layers.FAMILIES | operations.FAMILIES
SIZES = ("small", "usual", "large")
COLUMNS = [f"{size}{passes}" for size in SIZES for passes in ("", " + backward")]


def best_time(statement, names, seconds=0.012):
    """Microseconds for one run, once both packages have had a few to settle."""
    # timeit would turn the garbage collector off, and make `a` in `a += b` a local name.
    start = f"global {', '.join(filter(str.isidentifier, names))}; import gc; gc.enable()"
    timer, end = timeit.Timer(statement, start, globals=names), time.perf_counter() + seconds
    times = [timer.timeit(1)]
    while time.perf_counter() < end or (len(times) < 3 and sum(times) < 0.2):
        runs = math.ceil(3e-4 / min(times))
        times.append(timer.timeit(runs) / runs)
    return min(times) * 1e6


def first_value(torch, statement, names):
    """What the statement gives, if that is a tensor or starts with one."""
    torch.manual_seed(0)
    try:
        code = compile(statement, "<case>", "eval")
    except SyntaxError:
        return exec(statement, dict(names))
    value = eval(code, names)
    value = value[0] if isinstance(value, tuple) else value
    return value if isinstance(value, torch.Tensor) else None


def with_backward(torch, statement, names):
    """The statement followed by backward and by clearing the gradients, and the names for that."""
    value = eval(statement, names)
    first = "[0]" if isinstance(value, tuple) else ""
    value = value[0] if first else value
    gradient = torch.ones(value.shape, dtype=value.dtype)
    value.backward(gradient)
    leaves = [x for x in names.values() if isinstance(x, torch.Tensor) and x.is_leaf]
    leaves += [p for x in names.values() if isinstance(x, torch.nn.Module) for p in x.parameters()]
    leaves = [x for x in leaves if x.grad is not None]
    for leaf in leaves:
        leaf.grad = None
    both = f"({statement}){first}.backward(_gradient)\nfor _leaf in _leaves: _leaf.grad = None"
    return both, names | {"_gradient": gradient if value.ndim else None, "_leaves": leaves}


def compiled(torch, statement, names, backend):
    """A statement that calls a compiled twin of this one. What cannot be replayed runs eagerly."""
    try:
        run = eval(f"lambda: {statement}", names)
    except SyntaxError:
        shared = ", ".join(filter(str.isidentifier, names))
        exec(f"def _run():\n global {shared}\n{textwrap.indent(statement, ' ')}", names)
        run = names["_run"]
    warnings.simplefilter("ignore", torch.compiler.CompileWarning)
    names["_compiled"] = torch.compile(run, backend)
    return "_compiled()"


def settled_time(statement, names, backend):
    for _ in range(3 if backend else 0):  # Tracing and building are not what is timed.
        exec(statement, names)
    return best_time(statement, names)


def measure(torch, family, size, word, backend):
    """For each case: its family, statement, column, microseconds, and the size of its value."""
    setup, statements = FAMILIES[family]
    torch.manual_seed(0)
    names = {"torch": torch, "nn": torch.nn, "F": torch.nn.functional, **setup(torch, size)}
    facts = {}
    for statement in statements:  # Before any timing, which repeats a different number of times.
        if word in statement:
            value = first_value(torch, statement, names)
            total = 0 if value is None else value.detach().double().nan_to_num(0, 0, 0).abs().sum()
            facts[statement] = float(total), value is not None and value.requires_grad
    for statement, (total, tracked) in facts.items():
        timed = compiled(torch, statement, names, backend) if backend else statement
        yield family, statement, SIZES[size], settled_time(timed, names, backend), total
        if tracked:
            both = settled_time(*with_backward(torch, timed, names), backend)
            yield family, statement, f"{SIZES[size]} + backward", both, total


def work(package, families, sizes, word, backend):
    torch, rows = importlib.import_module(package), []
    for family in families:
        with contextlib.suppress(ModuleNotFoundError):  # Then the family has no peer.
            rows += [row for size in sizes for row in measure(torch, family, size, word, backend)]
    return rows


def compare(args):
    """{(family, statement, column): (our time, PyTorch's or None)}"""
    job = [args.families, [SIZES.index(size) for size in args.sizes], args.match]
    times, totals = {}, {}
    for _ in range(args.rounds):
        for side, (package, python) in enumerate(
            [("tinygrad_edu", sys.executable), ("torch", args.python)]
        ):
            backend = args.compile if package == "tinygrad_edu" else None
            command = [python, __file__, "--worker", json.dumps([package, *job, backend])]
            rows = json.loads(subprocess.check_output(command, env=ENVIRONMENT))
            for *case, microseconds, total in rows:
                times.setdefault(tuple(case), ([], []))[side].append(microseconds)
                if not math.isclose(totals.setdefault(tuple(case), total), total, rel_tol=1e-2):
                    sys.exit(f"The two packages give different values for {case}.")
    return {case: [median(x) if x else None for x in both] for case, both in times.items()}


def mean_ratios(times, family=None):
    """A cell for each column: the geometric mean of PyTorch's time over ours."""
    for column in COLUMNS:
        chosen = [t for (f, _, c), t in times.items() if c == column and family in (f, None)]
        yield f"{geometric_mean(b / a for a, b in chosen):.2f}x" if chosen else ""


def cell(ours, theirs):
    microseconds = f"{ours:,.0f}" if ours > 100 else f"{ours:.3g}"
    return f"{theirs / ours:.2f}x ({microseconds})" if theirs else microseconds


def print_rows(header, rows):
    for cells in [header, ["---"] * len(header), *rows]:
        print("|", " | ".join(cells), "|")


def print_cases(title, times, cases):
    rows = [
        [f, f"`{s}`".replace("|", "\\|").replace("\n", " ")]
        + [cell(*times[f, s, c]) if (f, s, c) in times else "" for c in COLUMNS]
        for f, s in dict.fromkeys(case[:2] for case in cases)
    ]
    if rows:
        print(f"\n{title}\n")
        print_rows(["Family", "Case", *COLUMNS], rows)


def report(times, under):
    paired = {case: t for case, t in times.items() if t[1]}
    rows = [[f, *mean_ratios(paired, f)] for f in dict.fromkeys(case[0] for case in paired)]
    print_rows(["Family", *COLUMNS], [*rows, ["**All**", *mean_ratios(paired)]])
    if small := [b / a for case, (a, b) in paired.items() if case[2].startswith("small")]:
        print(f"\nSmall inputs: {geometric_mean(small):.2f}x over {len(small)} timings.")
    title = "Every case" if under == math.inf else f"The cases with a ratio under {under:g}x"
    losing = [case for case, (ours, theirs) in paired.items() if theirs / ours < under]
    print_cases(f"{title}, with our time in µs:", paired, losing)
    print_cases("With no peer, in µs:", times, [case for case in times if case not in paired])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--families", nargs="+", choices=FAMILIES, default=list(FAMILIES))
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=SIZES)
    parser.add_argument("--match", default="", help="only the statements that contain this")
    parser.add_argument("--compile", choices=["numpy", "native"], help="compile our side")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--under", type=float, default=1, help="list the cases under this ratio")
    parser.add_argument("--all", dest="under", action="store_const", const=math.inf, help="or all")
    parser.add_argument("--python", default=sys.executable, help="the one that has PyTorch")
    parser.add_argument("--worker", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.worker:
        print(json.dumps(work(*json.loads(args.worker))))
    else:
        report(compare(args), args.under)
