import copy
import pickle

import numpy as np
import pytest
from support import assert_agrees, check, const

import tinygrad_edu as T
from tinygrad_edu import nn


def test_tied_weight_is_listed_once_and_stepped_once():
    net = nn.Sequential(nn.Linear(1, 1, bias=False), nn.Linear(1, 1, bias=False))
    net[0].weight = net[1].weight = nn.Parameter(const([[3.0]]))
    assert len(list(net.parameters())) == 1
    net(const([[2.0]])).sum().backward()
    T.optim.SGD(net.parameters(), lr=0.125).step()
    check(net[0].weight, [[3 - 0.125 * 12]])


def test_deepcopy_of_a_module_is_trainable_and_independent():
    original = nn.Linear(2, 1, bias=False)
    original.weight = nn.Parameter(const([[1.0, 2.0]]))
    twin = copy.deepcopy(original)
    assert isinstance(twin.weight, nn.Parameter)
    twin(const([[1.0, 4.0]])).sum().backward()
    T.optim.SGD(twin.parameters(), lr=0.5).step()
    check(twin.weight, [[0.5, 0]])
    check(original.weight, [[1, 2]])
    assert original.weight.grad is None


def test_load_state_dict_rejects_wrong_keys_unless_told_not_to():
    layer = nn.Linear(2, 1)
    state = {"weight": const([[4.0, 5.0]]), "offset": const([0.0])}
    with pytest.raises(RuntimeError):
        layer.load_state_dict(state)
    result = layer.load_state_dict(state, strict=False)
    assert (result.missing_keys, result.unexpected_keys) == (["bias"], ["offset"])
    check(layer.weight, [[4, 5]])


def build(F):
    class Net(F.nn.Module):
        def __init__(self):
            super().__init__()
            self.body = F.nn.Sequential(F.nn.Linear(2, 3), F.nn.ReLU(inplace=True), F.nn.Flatten())
            self.scale = F.nn.Parameter(F.ones(1))
            self.register_buffer("offset", F.zeros(1))
            self.register_buffer("scratch", F.zeros(1), persistent=False)
            self.head = F.nn.Linear(3, 1, bias=False)
            self.again = self.head

        def forward(self, x):
            return self.head(self.body(x)) * self.scale + self.offset

    return Net()


@pytest.mark.parametrize(
    "source",
    [
        "repr(net)",
        "list(net.named_parameters())",
        "repr(net.scale)",
        "list(net.named_buffers(prefix='a'))",
        "[name for name, _ in net.named_modules()], len(list(net.children()))",
        "net.state_dict()",
        "repr(net.load_state_dict(net.state_dict()))",
        "net(F.ones(4, 2))",
        "net.double()(F.ones(4, 2).double())",
        "[m.training for m in net.eval().modules()]",
        "repr(net.body[1:]), repr(net.body[-1]), len(net.body)",
        "repr(net.body.append(F.nn.Tanh()).insert(1, F.nn.Sigmoid()))",
        "repr(net.body.pop(0)), repr(net.body)",
        "setattr(net, 'offset', F.ones(1)), delattr(net, 'scale'), net.state_dict()",
        "setattr(net.body[0], 'bias', None), repr(net), net(F.ones(1, 2))",
        "setattr(net, 'scale', F.ones(1))",
        "setattr(net, 'head', 3)",
        "net.body[7]",
        "net.missing",
        "net.add_module('a.b', net.head)",
        "F.nn.Sequential([net.head])",
        "F.nn.Sequential(F.nn.ReLU)",
        "F.nn.Module()(1)",
        "net.to(F.long)",
        "net.head(np.ones(3))",
    ],
)
def test_modules_behave_as_in_pytorch(torch, source):
    assert_agrees(torch, lambda F: eval(source, dict(F=F, np=np, net=build(F))))


def test_forgetting_to_call_the_base_class_is_explained():
    class Net(nn.Module):
        def __init__(self):
            self.layer = nn.Linear(1, 1)

    with pytest.raises(AttributeError, match=r"super\(\).__init__\(\)"):
        Net()


def test_a_state_that_does_not_fit_changes_nothing():
    layer = nn.Linear(2, 1)
    before = layer.weight.tolist()
    with pytest.raises(RuntimeError, match=r"bias.*\(5,\)"):
        layer.load_state_dict({"weight": T.zeros(1, 2), "bias": T.zeros(5)})
    assert layer.weight.tolist() == before


def test_sequential_goes_through_a_modules_own_call():
    class Doubled(nn.Identity):
        def __call__(self, x):
            return 2 * super().__call__(x)

    check(nn.Sequential(Doubled())(const(1.0)), 2)


def test_a_model_survives_pickle_and_a_change_of_dtype_mid_training():
    model = pickle.loads(pickle.dumps(nn.Sequential(nn.Linear(1, 1), nn.Tanh())))
    optimizer, before = T.optim.SGD(model.parameters(), lr=0.1), model[0].bias.item()
    model(T.ones(1, 1)).backward()
    model.double()(T.ones(1, 1).double()).backward()
    optimizer.step()
    assert model[0].bias.grad.dtype is T.float64 and model[0].bias.item() < before


def test_a_state_loads_into_lazy_layers_that_have_not_run():
    def lazy():
        return nn.Sequential(nn.LazyConv1d(2, 1), nn.LazyBatchNorm1d(), nn.LazyLinear(3))

    trained, fresh, x = lazy(), lazy(), T.randn(4, 5, 6)
    trained(x)
    fresh.load_state_dict(trained.state_dict())
    assert T.equal(fresh.eval()(x), trained.eval()(x))
