import copy
import gc
import pickle
import weakref

import pytest
from support import assert_agrees

from tinygrad_edu import nn


@pytest.mark.parametrize(
    "source",
    [
        "repr(layers), len(layers), repr(layers[1:]), repr(layers[-1]), layers.state_dict()",
        "repr(layers + layers), repr(layers.pop(0)), repr(layers)",
        "(layers.insert(1, nn.Tanh()), repr(layers))[1]",
        "repr(nn.ModuleList()), repr(nn.Sequential()), repr(nn.Sequential(layers, named))",
        "repr(named), list(named), 'b' in named, len(named.values()), named.state_dict()",
        "named.update({'c': nn.Tanh()}), repr(named.pop('a')), repr(named), repr(named.c)",
        "repr(weights), len(weights), weights[1], weights.append(F.ones(1)).state_dict()",
        "repr(nn.ParameterList([F.ones(2)])), repr(nn.Sequential(weights))",
        "repr(table), list(table.keys()), table['a'], table.get('z'), table.state_dict()",
        "layers(F.ones(2))",
        "layers.append(3)",
        "named['z']",
        "layers.get_submodule('1').bias, layers.get_parameter('0.weight')",
        "layers.get_submodule('9')",
        "layers[0]._parameters.__setitem__('bias', F.ones(2)), layers[0](F.zeros(2))",
        "setattr(named, 'n', nn.Buffer(F.ones(1))), list(named.named_buffers())",
    ],
)
def test_containers_behave_as_in_pytorch(torch, source):
    def program(F):
        nn = F.nn
        layers = nn.ModuleList([nn.Linear(2, 2), nn.Linear(2, 2), nn.ReLU()])
        named = nn.ModuleDict({"b": nn.Linear(1, 1), "a": nn.ReLU()})
        weights = nn.ParameterList([nn.Parameter(F.ones(2, 3)), F.zeros(1)])
        table = nn.ParameterDict({"b": nn.Parameter(F.ones(2, 3)), "a": F.zeros(1)})
        return eval(source, locals())

    assert_agrees(torch, program)


def test_a_copied_container_keeps_its_members_and_attributes_in_step():
    original = nn.ModuleDict({"a": nn.Linear(1, 1)})
    for twin in copy.deepcopy(original), pickle.loads(pickle.dumps(original)):
        assert twin["a"] is twin.a is not original.a
        twin._modules["a"] = nn.ReLU()
        assert isinstance(twin.a, nn.ReLU) and isinstance(original.a, nn.Linear)


def test_a_dropped_model_is_freed_without_the_collector():
    gc.disable()
    try:
        model = nn.Sequential(nn.Linear(1, 1))
        weight = weakref.ref(model[0].weight)
        del model
        assert weight() is None
    finally:
        gc.enable()


@pytest.mark.filterwarnings("ignore:Full backward hook")
@pytest.mark.parametrize("input_needs_grad", [False, True])
def test_hooks_see_and_replace_what_they_do_in_pytorch(torch, input_needs_grad):
    def program(F):
        net, seen = F.nn.Sequential(F.nn.Linear(2, 3), F.nn.Tanh(), F.nn.Linear(3, 1)), []
        net[0].register_forward_pre_hook(lambda module, args: args[0] * 2)
        net[1].register_forward_hook(lambda module, args, output: output + 1)
        first = net[1].register_forward_hook(lambda *args: seen.append(args[1:]), prepend=True)
        net[0].register_full_backward_hook(lambda module, *grads: seen.append(grads))
        net[1].register_full_backward_hook(lambda module, inputs, outputs: (inputs[0] * 3,))
        net[2].register_full_backward_pre_hook(lambda module, outputs: (outputs[0] + 1,))
        x = F.randn(4, 2, requires_grad=input_needs_grad)
        net(x).sum().backward()
        first.remove()
        return net(x), seen, [p.grad for p in net.parameters()]

    assert_agrees(torch, program)
