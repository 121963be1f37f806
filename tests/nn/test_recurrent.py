import numpy as np
import pytest
from support import assert_agrees, check

import tinygrad_edu as T
from tinygrad_edu import nn
from tinygrad_edu.autograd import gradgradcheck
from tinygrad_edu.core.op import observers
from tinygrad_edu.nn.utils import rnn

LAYERS = [
    ("RNN", {}),
    ("RNN", dict(nonlinearity="relu", bias=False, num_layers=2, batch_first=True)),
    ("GRU", dict(batch_first=True)),
    ("GRU", dict(num_layers=3, bidirectional=True, dropout=0.3)),
    ("LSTM", {}),
    ("LSTM", dict(num_layers=2, bidirectional=True, dropout=0.3, batch_first=True)),
    ("LSTM", dict(num_layers=2, proj_size=2, bidirectional=True, bias=False)),
]


def tensors_in(x):
    if isinstance(x, (tuple, list)):
        return [y for part in x for y in tensors_in(part)]
    return [] if x is None else [x]


def outcome(F, result, leaves):
    """The results, their names and layouts, the gradients, and where the random stream is."""
    results = [x for x in tensors_in(result) if x.requires_grad]
    sum((x * F.rand(x.shape)).sum() for x in results).backward()
    looks = [(x.grad_fn.name(), x.is_contiguous()) for x in results]
    return looks, result, [x.grad for x in leaves], F.rand(1)


@pytest.mark.parametrize("form", ["batch", "single", "sorted", "unsorted"])
@pytest.mark.parametrize(("name", "options"), LAYERS)
def test_layers_match_pytorch(torch, name, options, form):
    def program(F):
        layer = getattr(F.nn, name)(3, 4, **options)
        x = input = F.randn((5, 3) if form == "single" else (4, 4, 3), requires_grad=True)
        if "sorted" in form:
            lengths = [4, 2, 2, 1] if form == "sorted" else [2, 4, 1, 3]
            input = F.nn.utils.rnn.pack_padded_sequence(x, lengths, True, form == "sorted")
        _, state = layer(input)
        return (
            repr(layer),
            layer.state_dict(),
            outcome(F, layer(input, state), [x, *layer.parameters()]),
        )

    assert_agrees(torch, program)


@pytest.mark.parametrize("shape", [(3,), (2, 3), (0, 3), (2, 4), (1, 2, 3)])
@pytest.mark.parametrize("bias", [True, False])
@pytest.mark.parametrize("name", ["RNNCell", "LSTMCell", "GRUCell"])
def test_cells_match_pytorch(torch, name, bias, shape):
    def program(F):
        cell, x = getattr(F.nn, name)(3, 4, bias), F.randn(shape, requires_grad=True)
        return repr(cell), cell.state_dict(), outcome(F, cell(x, cell(x)), [x, *cell.parameters()])

    assert_agrees(torch, program)


LINES = """
pad_sequence(s); pad_sequence(s, True, -1.5, 'left'); pad_sequence(x); pad_sequence([])
pack_sequence(s); pad_sequence([F.tensor([1, 2]), F.tensor([])], padding_value=9)
pack_sequence(s, False); pack_sequence(s, False).double(); unpack_sequence(pack_sequence(s, False))
pad_packed_sequence(pack_sequence(s, False), True, 7, 6); pad_packed_sequence(pack_sequence(s[1:]))
pad_packed_sequence(pack_sequence(s, False)); pad_packed_sequence(pack_sequence(s[1:]), True)
pad_packed_sequence(pack_sequence(s[1:]), total_length=1)
unpad_sequence(x, F.tensor([1, 2, 3]), True); pack_padded_sequence(x, F.tensor([2.0, 2, 1, 1]))
pack_padded_sequence(x, [3, 2, 1, 0]); pack_padded_sequence(x, [F.tensor(2)] * 3, True)
pack_padded_sequence(x, np.array([4, 1, 1]), True)
pack_padded_sequence(F.randn(3, 40), F.randint(1, 4, (40,)), enforce_sorted=False)
nn.LSTM(2, 3)(x.double()); nn.LSTM(3, 3)(x); nn.GRU(2, 3)(x, F.zeros(1, 3, 3))
nn.GRU(2, 3)(x[None]); nn.GRU(2, 3)(x[:0]); nn.GRU(2, 3)(x[:, :0]); nn.GRU(2, 3, proj_size=1)
nn.LSTM(2, 0); nn.RNN(2, 3, 1, 'gelu'); nn.RNN(2, 3)(x[0], F.zeros(1, 1, 3))
nn.GRU(2, 3, 2, dropout=2); nn.LSTM(2, 3, 2)(x, F.zeros(2, 4, 3)); nn.GRU(2.0, 3)
nn.LSTM(2, 3, 2, dropout=0.5).eval()(x); nn.GRU(2, 3, bidirectional=True).all_weights
nn.Dropout()(nn.LSTM(2, 3, batch_first=True)(x)[0]); nn.GRU(2, 3)(x)[0].relu_()
"""


@pytest.mark.parametrize("source", [s.strip() for s in LINES.replace("\n", ";").split(";") if s])
def test_same_as_pytorch(torch, source):
    def program(F):
        x, *s = leaves = [
            F.randn(n, requires_grad=True) for n in [(3, 4, 2), (1, 2), (4, 2), (2, 2)]
        ]
        y = eval(source, dict(vars(F.nn.utils.rnn), F=F, nn=F.nn, np=np, x=x, s=s))
        tracked = [part.sin().sum() for part in tensors_in(y) if part.requires_grad]
        if tracked:
            sum(tracked).backward()
        return y, [leaf.grad for leaf in leaves]

    assert_agrees(torch, program)


@pytest.mark.parametrize("kind", [nn.RNN, nn.GRU, nn.LSTM])
def test_a_packed_batch_gives_what_each_sequence_gives_alone(kind):
    layer, sequences = kind(2, 3, 2, bidirectional=True), [T.randn(n, 2) for n in (2, 5, 1, 2)]
    output, state = layer(rnn.pack_sequence(sequences, enforce_sorted=False))
    for i, got in enumerate(rnn.unpack_sequence(output)):
        expected, last = layer(sequences[i])
        check(got, expected.tolist())
        check(tensors_in(state)[-1][:, i], tensors_in(last)[-1].tolist())


@pytest.mark.parametrize("kind", [nn.GRU, nn.LSTM])
def test_second_derivatives(kind):
    layer, x = kind(2, 2).double(), T.randn(3, 1, 2, dtype=T.float64, requires_grad=True)
    assert gradgradcheck(lambda x: layer(x)[0], [x])


def test_packed_sequences_print_as_in_pytorch(torch):
    assert_agrees(torch, lambda F: repr(F.nn.utils.rnn.pack_sequence([F.ones(2), F.ones(1)])))


@pytest.mark.parametrize(
    ("mistake", "advice"),
    [
        (lambda x: nn.LSTM(2, 3)(x, T.zeros(1, 4, 3)), r"Pass \(h, c\)"),
        (lambda x: nn.GRU(2, 3, batch_first=True)(x, T.zeros(3, 1, 3)), "whatever batch_first"),
        (lambda x: nn.GRU(2, 3)(x.long()), "nn.Embedding"),
        (lambda x: rnn.pack_padded_sequence(x, [4, 4, 4]), "Check batch_first"),
        (lambda x: rnn.pack_padded_sequence(x, [9, 1, 1, 1]), "no length can be 9"),
    ],
)
def test_mistakes_are_explained(mistake, advice):
    with pytest.raises((RuntimeError, ValueError), match=advice):
        mistake(T.zeros(3, 4, 2))


@pytest.mark.parametrize(("name", "options"), [*LAYERS, ("GRUCell", {}), ("LSTMCell", {})])
def test_a_layer_that_is_observed_shows_its_steps_and_gives_the_same(name, options):
    def run():
        T.manual_seed(0)
        layer = getattr(nn, name)(3, 4, dtype=T.float64, **options)
        x = T.randn(4, 6, 3, dtype=T.float64, requires_grad=True)
        packed = rnn.pack_padded_sequence(x, [6, 3, 3, 1], batch_first=True)
        result = layer(x[0], layer(x[1])) if "Cell" in name else layer(packed)
        return tensors_in(outcome(T, result, [x, *layer.parameters()])[1:])

    expected, seen = run(), set()
    observers.append(lambda op, args, result: seen.add(op.name))
    try:
        found = run()
    finally:
        observers.pop()
    assert seen & {"tanh", "relu"}
    assert not seen & {"through_time", "one_step"}
    for a, b in zip(found, expected, strict=True):
        check(a, b.detach(), rtol=1e-10, atol=1e-10)
