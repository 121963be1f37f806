"""What the tools show for layers whose ops are fused for speed."""

import gc

import numpy as np
import pytest

import tinygrad_edu as T
from tinygrad_edu import learn, nn
from tinygrad_edu.autograd import anomaly_reports
from tinygrad_edu.core.op import Op
from tinygrad_edu.learn import explaining, formulas
from tinygrad_edu.learn.derivation import forms, naming
from tinygrad_edu.learn.diagnosis import measuring
from tinygrad_edu.learn.graphs import Graph
from tinygrad_edu.learn.replay import replay
from tinygrad_edu.nn.utils.rnn import pack_padded_sequence


def total(result):
    return sum(map(total, result)) if isinstance(result, tuple) else result.square().sum()


def second_order(layer, x):
    return T.autograd.grad(total(layer(x)), x, create_graph=True)[0]


RECURRENT = {
    "rnn": (lambda: nn.RNN(3, 2, nonlinearity="relu", bias=False), lambda m, x: m(x)),
    "lstm": (lambda: nn.LSTM(3, 2, 2, bidirectional=True), lambda m, x: m(x)),
    "first state": (lambda: nn.LSTM(3, 3), lambda m, x: m(x, (x[:1], x[1:2]))),
    "packed": (lambda: nn.GRU(3, 2), lambda m, x: m(pack_padded_sequence(x, [4, 2]))[1]),
    "lstm cell": (lambda: nn.LSTMCell(3, 2), lambda m, x: m(x[1], m(x[0]))),
    "gru cell": (lambda: nn.GRUCell(3, 2), lambda m, x: m(x[1], m(x[0]))),
    "second order": (lambda: nn.GRU(3, 2), second_order),
}


@pytest.mark.parametrize("case", RECURRENT)
@pytest.mark.parametrize("detailed", [0, 1000])
def test_a_recurrent_layers_gradients_are_backwards(case, detailed):
    T.manual_seed(0)
    make, run = RECURRENT[case]
    layer, x = make(), T.randn(4, 2, 3, requires_grad=True)
    loss = total(run(layer, x))
    told = {visit.node: visit.arriving for visit in replay(Graph("test", loss, {}), detailed)}
    text = f"{learn.explain(loss, layer)} {learn.draw(loss, layer)}"
    assert case == "second order" or "its packed" not in text
    loss.backward()
    for leaf in x, *layer.parameters():
        np.testing.assert_allclose(told[leaf.node]["grad"], leaf.grad, rtol=1e-4, atol=1e-6)


def test_a_recurrent_layer_is_one_op_with_named_results():
    layer = nn.LSTM(3, 2)
    loss = total(layer(T.ones(4, 2, 3)))
    listing, text = str(learn.draw(loss, layer)), str(learn.explain(loss, layer))
    assert (
        "= lstm_through_time(linear#1, weight_hh_l0, bias_hh_l0, constant, constant)\n" in listing
    )
    for result in "every_h", "last_h", "last_c":
        assert f"= {result}(lstm_through_time#1)" in listing
        assert f"arriving: grad_{result} =" in text
    assert "to weight_hh_l0 (its weight): the sum over the steps" in text
    assert "backpropagation through time, over 4 steps" in text
    loss.backward()
    assert "recurrent_through_time(linear#1, weight_hh_l0" in str(learn.draw(loss, layer))


@pytest.mark.parametrize(
    ("kind", "names"),
    [(nn.RNN, ["h"]), (nn.GRU, ["h", "reset", "candidate"]), (nn.LSTM, ["h", "c", "gates"])],
)
def test_derive_names_the_parts_of_a_step(kind, names):
    layer = kind(3, 2)
    source = learn.derive(lambda x: layer(x)[0].square().sum(), T.ones(3, 2, 3)).source
    for name in names:
        assert f" {name}2 = " in source and f" grad_{name}2 = " in source


def test_a_norm_and_a_leaky_relu_read_plainly():
    model, x = nn.Sequential(nn.Linear(2, 3), nn.LayerNorm(3), nn.LeakyReLU(0.1)), T.eye(2)
    text = str(learn.explain(model(x).sum(), model))
    assert "where(x > 0, grad, 0.1 * grad)" in text
    assert "inverse_spread(x) is 1 / sqrt(mean(x ** 2) + eps)" in text
    assert "inverse_std ** 3" in learn.derive(lambda x: model(x).sum(), x).source


def test_the_tools_name_only_ops_that_exist():
    ops = {x.name for x in gc.get_objects() if type(x) is Op}
    tables = [
        *(formulas._INFIX, formulas._CALLS, formulas.MEANINGS, explaining._UNFAMILIAR),
        *(dict(explaining._SUMMING), forms._FORMS, naming.LAYERS, naming._WORDS),
        *(measuring._PRODUCTS, measuring._LOOKUPS, measuring._VIEWS, measuring._ACTIVATIONS),
        *(measuring._SQUASHES_AGAIN, anomaly_reports._FAMILIAR, anomaly_reports._ADVICE),
    ]
    assert {name for table in tables for name in table} - ops == set()
    assert "unpack" in ops  # `recurrent.is_result` looks for it.
