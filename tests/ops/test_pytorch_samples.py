"""PyTorch's own test samples, run from its installed package against every op that we have.

For each sample we must give PyTorch's values and gradients, or raise. We may never differ silently.
"""

import functools
import operator
import types
import warnings
from collections import defaultdict

import numpy as np
import pytest

import tinygrad_edu as T

torch = pytest.importorskip("torch")
pytest.importorskip("expecttest")
op_db = pytest.importorskip("torch.testing._internal.common_methods_invocations").op_db

# How far apart two results may be, relative to the largest finite value in them.
TOLERANCE = {torch.float64: 1e-7, torch.float32: 1e-4, torch.float16: 2e-3}

# Here PyTorch's gradient disagrees with finite differences, so those are what ours must match.
BY_FINITE_DIFFERENCES = {"cholesky_inverse", "cholesky_solve", "linalg.pinv.hermitian"}
BY_FINITE_DIFFERENCES |= {f"nn.functional.max_unpool{n}d" for n in (1, 2, 3)}
# Its float32 samples are so large that neither side's gradient keeps four digits.
FLOAT64_ONLY = {"logcumsumexp"}


def only_the_shape(F, results, x, *args, **options):
    return [F.zeros_like(results[0])]


def whichever_tie(F, results, x, *args, **options):
    """Any index of a tied value is right, so integer inputs are judged by the values pointed to."""
    indices, dim = results[-1], options.get("dim", -1)
    if x.is_floating_point() or not (x.ndim and x.numel()):
        return results
    # The dim is the first integer argument, after k if there is one.
    numbers = [n for n in args if type(n) is int][options.pop("has_k") :]
    dim = numbers[0] if numbers else dim
    return [
        *results[:-1],
        x.gather(dim, indices if indices.ndim == x.ndim else indices.unsqueeze(dim)),
    ]


def whichever_sign(F, results, x, *args, **options):
    """A singular vector or eigenvector may point either way; those beyond the rank, any way."""
    rank = min(results[1 if len(results) == 3 else 0].shape[-1], *x.shape[-2:])
    if options.pop("rows"):
        results = [*results[:2], results[2].mT]
    return [part[..., :rank] ** 2 for part in results]


# For the ops that have more than one right answer: the part of it that is determined.
DETERMINED = dict.fromkeys(["empty", "empty_like", "new_empty"], only_the_shape)
for name in "topk", "kthvalue", "mode", "sort", "argsort":
    DETERMINED[name] = functools.partial(whichever_tie, has_k=name in ("topk", "kthvalue"))
for name in "svd", "linalg.svd", "linalg.eigh", "svd_lowrank", "pca_lowrank":
    DETERMINED[name] = functools.partial(whichever_sign, rows=name == "linalg.svd")


def by_name(framework, name):
    for owner in framework, framework.Tensor:
        try:
            return operator.attrgetter(name)(owner)
        except AttributeError:
            pass
    return None


def ours(info):
    """Our version of the op. Where PyTorch wraps it in a lambda, the same lambda calls ours."""
    function = by_name(T, info.name)
    if function is not None and getattr(info.op, "__name__", "") == "<lambda>":
        unseeded = lambda op, *args, **kwargs: op(*args, **kwargs)  # noqa: E731
        names = {**info.op.__globals__, "torch": T, "wrapper_set_seed": unseeded}
        return types.FunctionType(info.op.__code__, names, None, info.op.__defaults__)
    return function


def translated(value, twins):
    """An argument for us. Each pair of tensors that needs a gradient is added to `twins`."""
    if isinstance(value, torch.Tensor):
        if id(value) not in twins:
            twin = T.from_numpy(value.detach().clone().numpy())
            if (start := value.storage_offset()) and value.is_contiguous() and value.numel():
                # `as_strided` can see the memory before a view, so copy that too.
                memory = value.detach().as_strided([start + value.numel()], [1], 0)
                twin = T.from_numpy(memory.clone().numpy())[start:].view(*value.shape or [()])
            twins[id(value)] = twin.requires_grad_(value.requires_grad), value
        return twins[id(value)][0]
    if isinstance(value, dict):
        return {key: translated(part, twins) for key, part in value.items()}
    if isinstance(value, (list, tuple)):
        kind = T.Size if isinstance(value, torch.Size) else type(value)
        return kind([translated(part, twins) for part in value])
    if isinstance(value, (torch.dtype, torch.layout, torch.memory_format)):
        return getattr(T, str(value).removeprefix("torch."))
    return str(value) if isinstance(value, torch.device) else value


def flat(value):
    return (
        [x for part in value for x in flat(part)] if isinstance(value, (tuple, list)) else [value]
    )


def difference(got, expected, tolerance):
    """What is wrong with `got`, if anything."""
    if not isinstance(expected, torch.Tensor):
        return None if got == expected else f"{got!r} instead of {expected!r}"
    if not T.is_tensor(got) or (str(got.dtype), got.shape) != (str(expected.dtype), expected.shape):
        return f"{got!r} instead of {expected.dtype} of shape {expected.shape}"
    a, b = got.numpy(force=True), expected.numpy(force=True)
    if not expected.is_floating_point():
        return None if np.array_equal(a, b) else f"{a} instead of {b}"
    scale = max(1, float(np.abs(b[np.isfinite(b)]).max(initial=0)))
    gap = max(tolerance, TOLERANCE[expected.dtype]) * scale
    return None if np.allclose(a, b, rtol=0, atol=gap, equal_nan=True) else f"{a} instead of {b}"


def results(F, info, function, args, kwargs):
    F.manual_seed(42)  # The seed that PyTorch's lambdas set.
    found = flat(function(*args, **kwargs))
    return DETERMINED[info.name](F, found, *args, **kwargs) if info.name in DETERMINED else found


def gradients(F, outputs, inputs):
    """Of an uneven sum of the outputs. Zeros, if none of them is in the graph."""
    outputs = [y for y in outputs if getattr(y, "requires_grad", False)]
    if not outputs:
        return [F.zeros_like(x) for x in inputs]
    waves = [F.tensor(np.cos(np.arange(y.numel())).reshape(y.shape)) for y in outputs]
    weights = [wave.to(y.dtype) for wave, y in zip(waves, outputs, strict=True)]
    return list(F.autograd.grad(outputs, inputs, weights, materialize_grads=True))


def outcome(info, sample):
    """A pair: "same", "refused" or "differs", and the details. None if PyTorch itself fails."""
    twins, arguments = {}, ([sample.input, *sample.args], sample.kwargs)
    try:
        mine = translated(arguments, twins)
    except (AttributeError, TypeError) as error:
        return "refused", repr(error)
    pairs = [pair for pair in twins.values() if pair[1].requires_grad]
    compare_gradients = pairs and info.full_name not in BY_FINITE_DIFFERENCES
    try:
        expected = results(torch, info, info.op, *arguments)
        expected += gradients(torch, expected, [x for _, x in pairs]) if compare_gradients else []
    except Exception:
        return None
    try:
        got = results(T, info, ours(info), *mine)
        got += gradients(T, got, [x for x, _ in pairs]) if compare_gradients else []
    except Exception as error:
        return "refused", repr(error)
    if len(got) != len(expected):
        return "differs", f"{len(got)} results instead of {len(expected)}"
    tolerance = max((TOLERANCE.get(x.dtype, 0) for _, x in twins.values()), default=0)
    if problems := [*filter(None, map(difference, got, expected, [tolerance] * len(got)))]:
        return "differs", problems[0]
    if pairs and not compare_gradients and tolerance == TOLERANCE[torch.float64]:
        inputs = [x for x, _ in pairs]
        call = functools.partial(ours(info), *mine[0], **mine[1])
        if inputs[0].numel() <= 25 and not T.autograd.gradcheck(
            lambda *_: call(), inputs, raise_exception=False
        ):
            return "differs", "from finite differences"
    return "same", ""


@functools.cache
def survey(name):
    """For each outcome, the samples that had it."""
    info, found = OPS[name], defaultdict(list)
    for dtype in torch.float64, torch.float32, torch.int64, torch.bool:
        if not info.supports_dtype(dtype, "cpu") or (
            name in FLOAT64_ONLY and dtype is torch.float32
        ):
            continue
        torch.manual_seed(0)
        tracked = info.supports_autograd and dtype.is_floating_point
        with warnings.catch_warnings(action="ignore"):
            for i, sample in enumerate(info.sample_inputs("cpu", dtype, requires_grad=tracked)):
                if result := outcome(info, sample):
                    found[result[0]].append(f"{dtype} sample {i}: {result[1]}")
    return found


OPS = {info.full_name: info for info in op_db if by_name(T, info.name) is not None}


@pytest.mark.parametrize("name", OPS)
def test_no_sample_differs_silently(name):
    assert not survey(name)["differs"]


def test_nine_samples_in_ten_are_accepted():
    same, refused = (sum(len(survey(name)[kind]) for name in OPS) for kind in ("same", "refused"))
    print(f"{len(OPS)} ops: {same} samples agree and {refused} are refused")
    assert same >= 9 * refused and same > 30_000
