"""The less usual corners of the API that well-known courses reach into."""

import copy
import importlib
import pickle

import pytest
from support import assert_agrees, check

import tinygrad_edu as T
from tinygrad_edu import nn

LINES = """
(t.matmul(x, x.T, out=(y := t.empty(0))) is y, y)
(t.add(x, x, alpha=2, out=x), t.cat([x, x], out=t.empty(0)), t.rand(2, out=t.empty(2).double()))
(t.max(x, 1, out=(y := t.empty(0), t.empty(0).long()))[1], y, t.arange(3, out=t.LongTensor()))
t.add(x.requires_grad_(), 1, out=t.empty(2, 3))
t.mul(x, 2, out=t.empty(2, 3).long())
(x.clone().add_(-0.1, x), x.sub(2, x), t.add(x, 2, x), x.clone().sub_(3, x))
(x.clone().addcmul_(0.1, x, x), t.addcdiv(x, 2, x, x + 1), t.eye(2).addmm_(3, -2, x, x.T))
(t.addmm(2, t.eye(2), 3, x, x.T), t.eye(2).addmm(2, x, x.T), t.sigmoid_(x), t.clamp_(x, 0, 0.6))
(x[1].storage_offset(), x.T.storage().tolist(), x.untyped_storage().nbytes(), x[1]._base is x)
(repr(x.storage()), x.storage().__setitem__(4, 9.0), x, t.is_storage(x))
(x.as_strided((2, 2), (1, 2)), x[1].as_strided([2], [1]), x.T.clone().as_strided([3], [2], 1))
t.autograd.grad(x.requires_grad_().as_strided((3, 2), (1, 1)).sum(), x)
x.as_strided((9,), (1,))
(repr((1,) + x.shape), repr(x.shape * 2), x.clone().apply_(abs), x[t.newaxis], x.real, x.conj())
(isinstance(x.max(0), t.return_types.max), repr(type(x.sort())), t.cpu.is_available())
(t.dropout(x, 0.5, train=True), t.typename(x), t.range(1, 3), t.range(1, 2, 0.3), t.spmm(x, x.T))
(t.vander(x[0]), t.vander(x[0], 2, True), t.hann_window(5), t.hamming_window(4, False))
(x.H, x[None].mH, t.set_anomaly_enabled(False), t.is_anomaly_enabled())
(t.frombuffer(bytearray(b"ab"), dtype=t.uint8), t.from_dlpack(x.numpy()))
t.autograd.grad((x.requires_grad_() ** 2).sum(1), x, t.eye(2), is_grads_batched=True)
(f.grad(f.grad(t.sin))(x[0, 0]), f.grad_and_value(lambda a, b: a @ b, (0, 1))(*x))
f.grad(lambda p: ((p["a"] * p["b"]).sum(), p["a"] * 2), has_aux=True)({"a": x, "b": x + 1})
f.grad(lambda a: a * f.grad(lambda b: a * b * b)(a))(x[0, 0])
f.grad(t.sin)(x[0, 0].requires_grad_())
f.grad(t.sin)(x)
(f.jacrev(t.mul, (0, 1))(*x), f.jacfwd(t.sin)(x), f.hessian(lambda a: (a**3).sum())(x[0]))
(f.jvp(t.mul, tuple(x), tuple(x + 1)), f.vjp(t.mul, *x)[1](x[0]))
(t.vmap(t.dot, (1, None))(x, x[:, 0]), t.vmap(lambda a: {"b": a * 2}, out_dims=1)(x))
t.vmap(t.dot)(x, x.T)
t.vmap(lambda a: a + t.rand(3))(x)
t.vmap(lambda a: a + t.rand(3), randomness="same")(x)
(d := t.distributions.RelaxedBernoulli(t.tensor(2.0), logits=x)).log_prob(d.rsample((2,)))
(d := t.distributions.RelaxedOneHotCategorical(t.tensor(2.0), logits=x)).log_prob(d.rsample((2,)))
"""


@pytest.mark.parametrize("line", LINES.strip().splitlines())
def test_a_line_agrees_with_pytorch(torch, line):
    assert_agrees(torch, lambda t: eval(line, {"t": t, "f": t.func, "x": t.randn(2, 3)}))


def inner(t, path):
    return importlib.import_module(f"{t.__name__}.{path}")


def per_sample_gradients(t):
    models = [t.nn.Sequential(t.nn.Linear(2, 3), t.nn.Tanh()) for _ in range(2)]
    model, x, own = models[0], t.randn(4, 2), models[0][0].weight

    def loss(params, x):
        return t.func.functional_call(model, params, x).sum()

    each = t.vmap(t.func.grad(loss), (None, 0))(dict(model.state_dict()), x)
    ensemble = t.vmap(loss, (0, None))(t.func.stack_module_state(models)[0], x)
    return each, ensemble, model[0].weight is own


def pruning(t):
    prune, a, b = inner(t, "nn.utils.prune"), t.nn.Linear(5, 4), t.nn.Linear(4, 4)
    prune.random_unstructured(a, "weight", 0.2)
    prune.ln_structured(a, "weight", amount=1, n=2, dim=0)
    prune.l1_unstructured(a, "weight", amount=0.3)
    prune.random_structured(b, "weight", 1, 1)
    prune.identity(b, "bias")
    prune.global_unstructured([(a, "weight"), (b, "weight")], prune.L1Unstructured, amount=3)
    b(a(t.ones(5))).sum().backward()
    prune.remove(a, "weight")
    return a.state_dict(), b.state_dict(), a.weight.grad, prune.is_pruned(a), prune.is_pruned(b)


def parametrizing(t):
    tools, ready = t.nn.utils.parametrize, t.nn.utils.parametrizations
    model = t.nn.Sequential(
        ready.weight_norm(t.nn.Linear(2, 3)),
        ready.spectral_norm(t.nn.Linear(3, 3)),
        tools.register_parametrization(t.nn.Linear(3, 2), "weight", t.nn.Softplus()),
    )
    model(t.ones(2)).sum().backward()
    model[0].weight = t.ones(3, 2)
    results = [repr(model), copy.deepcopy(model).state_dict(), model[1].bias.grad]
    for layer in model:
        tools.remove_parametrizations(layer, "weight")
    return results, repr(model), model.state_dict()


def averaging(t):
    swa, x = t.optim.swa_utils, t.randn(5, 4, 2)
    model = t.nn.Sequential(t.nn.Linear(2, 2), t.nn.Tanh(), t.nn.BatchNorm1d(2))
    optimizer, rates = t.optim.SGD(model.parameters(), 0.1), []
    schedule = swa.SWALR(optimizer, 0.01, 3)
    ema = swa.AveragedModel(model, multi_avg_fn=swa.get_ema_multi_avg_fn(0.9), use_buffers=True)
    mean = swa.AveragedModel(model)
    for batch in x:
        optimizer.zero_grad()
        (model(batch) * batch).mean().backward()
        optimizer.step()
        schedule.step()
        rates += schedule.get_last_lr()
        mean.update_parameters(model)
        ema.update_parameters(model)
    swa.update_bn(x, mean)
    return rates, mean.state_dict(), ema.state_dict()


def overriding_the_state(t):
    class Renamed(t.nn.Linear):
        def state_dict(self, *args, **options):
            state = super().state_dict(*args, **options)
            state[options["prefix"] + "old"] = state.pop(options["prefix"] + "bias") + 1
            return state

        def _load_from_state_dict(self, state, prefix, *rest):
            state[prefix + "bias"] = state.pop(prefix + "old")
            super()._load_from_state_dict(state, prefix, *rest)
            self.seen = self.bias.item()

        def get_extra_state(self):
            return 7

        def set_extra_state(self, state):
            self.extra = state

    model = t.nn.Sequential(Renamed(1, 1))
    state = model.state_dict()
    keys = model.load_state_dict({**state, "0.odd": 1, "odd.0": 2}, strict=False)
    return state, tuple(keys), model[0].seen, model[0].extra


def hooking_the_step(t):
    optimizer, calls = t.optim.Adam([t.ones(1, requires_grad=True)]), []
    optimizer.register_step_pre_hook(lambda o, args, _: calls.append(("pre", len(args))))
    with optimizer.register_step_post_hook(lambda o, *_: calls.append(o is optimizer)):
        optimizer.step()
    return optimizer.step(lambda: 3), calls


def composing_transforms(t):
    D, x = t.distributions, t.randn(2, 3)
    both = D.ComposeTransform([D.AffineTransform(1, -2, event_dim=1), D.SoftplusTransform()])
    flow = D.TransformedDistribution(D.Normal(x, 1), both)
    return both.inv(both(x)), both.log_abs_det_jacobian(x, both(x)), flow.log_prob(flow.sample())


def subclassing(t):
    class Tagged(t.nn.Parameter):
        def __new__(cls, data, tag):
            self = super().__new__(cls, data, requires_grad=False)
            self.tag = tag
            return self

    class Mine(t.Tensor):
        pass

    p, x = Tagged(t.ones(2), "a"), t.ones(2, requires_grad=True)
    x.as_subclass(Mine).sum().backward()
    return p.tag, p.requires_grad, type(p).__name__, x.grad


def rearranging_modules(t):
    model = t.nn.Sequential(t.nn.Linear(2, 2), t.nn.Sequential(t.nn.ReLU())) * 2
    model.set_submodule("1.0", t.nn.Tanh())
    y = inner(t, "utils.checkpoint").checkpoint(model, t.ones(2), use_reentrant=False)
    return repr(model), y, t.nn.GRU(1, 1, 2)._flat_weights_names


@pytest.mark.parametrize(
    "program",
    [
        per_sample_gradients,
        pruning,
        parametrizing,
        averaging,
        overriding_the_state,
        hooking_the_step,
        composing_transforms,
        subclassing,
        rearranging_modules,
    ],
)
def test_a_program_agrees_with_pytorch(torch, program):
    assert_agrees(torch, program)


@pytest.mark.parametrize(
    ("name", "count"),
    [
        *[(name, 1) for name in ("ReLU", "Sigmoid", "Softmax", "Dropout", "Flatten", "MaxPool2d")],
        *[(name, 2) for name in ("MSELoss", "CrossEntropyLoss", "BCEWithLogitsLoss", "NLLLoss")],
    ],
)
def test_building_a_module_from_data_says_to_build_it_first(name, count):
    with pytest.raises(TypeError, match="Build the module first, then call it"):
        getattr(nn, name)(*[T.ones(2, 2)] * count)


def test_a_module_may_be_built_from_tensors_that_are_settings():
    class Mine(nn.Module):
        def __init__(self, target):
            super().__init__()
            self.target = target

    check(nn.CrossEntropyLoss(T.ones(2)).weight, [1, 1])
    check(Mine(T.ones(2)).target, [1, 1])
    assert nn.Linear(T.tensor(2), T.tensor(3)).weight.shape == (3, 2)


def test_an_ambiguous_size_says_why():
    with pytest.raises(RuntimeError, match=r"ambiguous.*any size would fit"):
        T.zeros(0, 3).reshape(0, -1)


def test_ranges_overflow_without_a_warning():
    assert T.arange(0, 1e5, 9e4, dtype=T.float16)[1].isinf()
    assert not T.linspace(0, 1e5, 5000, dtype=T.float16).isfinite().all()


@pytest.mark.parametrize("name", ["Gamma", "Beta", "Dirichlet"])
def test_the_second_derivative_of_a_gamma_draw_is_refused(name):
    a = T.ones(2, requires_grad=True)
    draws = getattr(T.distributions, name)(*[a] if name == "Dirichlet" else [a, 2]).rsample()
    (slope,) = T.autograd.grad(draws[0], a, create_graph=True)
    with pytest.raises(NotImplementedError, match="no second derivative"):
        slope.sum().backward()


def test_a_strided_copy_cannot_be_mistaken_for_a_view():
    with pytest.raises(RuntimeError, match="read-only"):
        T.ones(4).as_strided([2], [2]).zero_()


def test_functions_that_take_out_can_be_pickled():
    assert pickle.loads(pickle.dumps(T.mean)) is T.mean


def test_what_is_out_of_scope_can_be_imported_and_says_so_when_used():
    for path in "distributed", "jit", "multiprocessing", "nn.common_types", "onnx":
        inner(T, path)
    assert T.jit.script(inner) is inner
    assert not T.distributed.is_initialized()
    with pytest.raises(NotImplementedError, match="no TorchScript"):
        T.jit.script(nn.ReLU())
    with pytest.raises(NotImplementedError, match="leaves out distributed training"):
        nn.parallel.DistributedDataParallel(nn.ReLU())
    with pytest.raises(AttributeError, match="leaves out complex numbers"):
        T.polar(T.ones(1), T.ones(1))
