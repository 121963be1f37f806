"""The text that `derive` writes runs by itself, agrees with autograd, and reads well."""

import ast
import re

import numpy as np
import pytest
from hypothesis import given, strategies as st
from models_to_derive import MODELS

import tinygrad_edu as tg
import tinygrad_edu.nn.functional as F
from tinygrad_edu import names, nn
from tinygrad_edu.core.graph import Leaf, topological_order
from tinygrad_edu.learn import derive


def alone(derived):
    space = {}
    exec(derived.source, space)
    return space["value_and_gradients"]


def check_style(source):
    assert re.findall(r"^ *(?:import|from) .*", source, re.MULTILINE) == ["import numpy as np"]
    assert max(map(len, source.split("\n\n\ndef _")[0].splitlines())) < 100
    main = ast.parse(source).body[1]
    assert not re.search(r"(?<!\*)[*/] 1(?![\d.e])", ast.unparse(main))
    found = [x for x in ast.walk(main) if isinstance(x, ast.Name)]
    assert {x.id for x in found} == {x.id for x in found if isinstance(x.ctx, ast.Load)}


@pytest.mark.parametrize("name", MODELS)
def test_models_agree_with_autograd_on_new_inputs(name):
    tg.manual_seed(0)
    loss, batch = MODELS[name]()
    derived = derive(loss, *batch(5))
    check_style(derived.source)
    assert "any size" in derived.source or name == "rare_ops"
    inputs = batch(5 if name == "rare_ops" else 7)
    arrays, parameters = [x.numpy() for x in inputs], derived.parameters
    tg.manual_seed(1)
    if "Random" in derived.source:
        value, gradients = derived(*arrays)
    else:
        value, gradients = alone(derived)(*arrays, **parameters)
    tg.manual_seed(1)
    real = loss(*inputs)
    leaves = [x.variable for x in topological_order([real.grad_fn]) if type(x) is Leaf]
    real.backward()
    np.testing.assert_allclose(value, real.item(), rtol=1e-4)
    assert len(gradients) == len(leaves)
    for key, gradient in gradients.items():
        twins = [x for x in leaves if np.array_equal(x.detach().numpy(), parameters[key])]
        assert any(np.allclose(gradient, x.grad.numpy(), 1e-3, 1e-5) for x in twins), key


def test_the_concrete_network_is_short():
    loss, batch = MODELS["concrete"]()
    source = derive(loss, *batch(256)).source
    assert len(source.splitlines()) <= 40 and "(relu1 > 0)" in source and "256" not in source


def written(a, b):
    a = a.clone()
    a[1:, 0] = b[0, 1] * 2
    return a


STEPS = [
    *(lambda a, b, f=f: f(a) for f in (tg.tanh, tg.sigmoid, F.gelu, F.elu, F.softplus, tg.neg)),
    lambda a, b: a * b,
    lambda a, b: a - 2 * b,
    lambda a, b: a / (b**2 + 1),
    lambda a, b: a @ b.T @ b / 9,
    lambda a, b: a.softmax(0) + b.logsumexp(1, keepdim=True),
    lambda a, b: a.mean(0) * b.sum(),
    lambda a, b: a.var(1, keepdim=True) + b,
    lambda a, b: tg.where(a > 0.1, a, -b),
    lambda a, b: tg.cat([a[:, 1:], b[:, :1]], 1),
    lambda a, b: a[:, [0, 0, 2]] + b.detach(),
    lambda a, b: a.cumsum(1).flip(0),
    lambda a, b: F.layer_norm(a, (3,)) * 0.5,
    lambda a, b: a.T.reshape(a.shape),
    written,
]


@given(st.lists(st.tuples(st.sampled_from(STEPS), st.integers(0, 9)), min_size=1, max_size=6))
def test_random_programs(steps):
    def program(x, y):
        values = [y, x]
        for step, other in steps:
            values.append(step(values[-1], values[other % len(values)]))
        return (values[-1] * y).sum()

    random = np.random.default_rng(0)
    derived = derive(program, *random.normal(size=(2, 4, 3)))
    check_style(derived.source)
    x, y = random.normal(size=(2, 6 if "any size" in derived.source else 4, 3))
    value, gradients = alone(derived)(x, y)
    inputs = [tg.tensor(array, requires_grad=True) for array in (x, y)]
    real = program(*inputs)
    np.testing.assert_allclose(value, real.item(), 1e-7, 1e-9)
    wanted = tg.autograd.grad(real, inputs, materialize_grads=True)
    for name, gradient in zip("xy", wanted, strict=True):
        np.testing.assert_allclose(gradients[name], gradient.numpy(), 1e-7, 1e-9)


def test_a_module_is_left_as_it_was():
    model, x = nn.Sequential(nn.Linear(3, 3), nn.BatchNorm1d(3), nn.Dropout()), tg.randn(4, 3)
    pending = model(x).sum()
    before, stream = {k: v.clone() for k, v in model.state_dict().items()}, tg.get_rng_state()
    assert "grad_output=None" in derive(model, x).source
    assert all(tg.equal(v, before[k]) for k, v in model.state_dict().items())
    assert tg.equal(stream, tg.get_rng_state()) and all(p.grad is None for p in model.parameters())
    pending.backward()


def test_a_branch_names_its_line():
    def branching(x):
        return x.sum() if x.sum() > 0 else -x.sum()

    with pytest.raises(RuntimeError, match=r"test_derive.py:\d+: return x.sum\(\) if"):
        derive(branching, tg.ones(2))


def test_other_shapes_are_refused():
    with pytest.raises(ValueError, match=r"x should have shape \(2, 3\)"):
        derive(lambda x: x.mean(), np.ones((4, 3)))(np.ones((2, 5)))


def test_plain_numbers_empty_batches_and_lazy_layers():
    assert derive(lambda a, b: a * b + a, 2.0, 3.0)(4.0, 5.0) == (24, {"a": 6, "b": 4})
    assert derive(lambda x: x.exp().sum(), np.ones((0, 2)))(np.ones((0, 2)))[0] == 0
    with pytest.raises(RuntimeError, match="Run the model once"):
        derive(nn.LazyLinear(2), tg.ones(1, 3))


def test_names_stay_text():
    keys = ['"""\nraise SystemExit #', "np", "n", "lambda", "a b", "a-b", "0", "θ", "x"]
    model = nn.ParameterDict({key: nn.Parameter(tg.ones(2) * i) for i, key in enumerate(keys)})
    derived = derive(lambda x: sum((p * x).sum() for p in model.values()), tg.ones(2))
    value, gradients = alone(derived)(np.ones(2), **derived.parameters)
    assert value == 2 * sum(range(len(keys))) and len(gradients) == len(keys)


@pytest.mark.parametrize("name", ["datasets.ImageFolder", "triangle", "nanquantile2", "bipolar"])
def test_a_missing_name_is_not_blamed_on_a_word_inside_it(name):
    assert "leaves out" not in names.lacking(name)
    assert "complex numbers" in names.lacking("Tensor.imag")
