import subprocess
import sys
from xml.etree import ElementTree

import pytest

import tinygrad_edu as tg
import tinygrad_edu.nn.functional as F
from tinygrad_edu import nn
from tinygrad_edu.autograd import Function
from tinygrad_edu.learn import draw, explain, graphs

HOSTILE = [
    "<script>alert(1)</script>",
    '"]; a -> b [label="',
    "</b></td><img src='x'/>",
    "&amp; &lt; &#0; &",
    r"\N \G \l \\ ends with" + " \\",
    "{a|b} ]]> --> $steps",
    "größe θ",
]


def leaf(values):
    return tg.tensor(values, requires_grad=True)


def lines(picture):
    return [" ".join(line.split()) for line in str(picture).splitlines()]


def texts(picture):
    pytest.importorskip("pygraphviz")
    return [x.text for x in ElementTree.fromstring(picture.svg).iterfind(".//{*}text")]


def test_scalars_before_and_after_backward():
    a, b = leaf(2.0), leaf(-3.0)
    loss = 5 * (a * b - a)
    assert lines(draw(loss)) == [
        "b -3 grad 10",
        "a 2 grad -20",
        "mul#1 = mul(a, b) -6 grad 5",
        "sub#1 = sub(mul#1, a) -8 grad 5",
        "loss = mul(sub#1, 5) -40 grad 1",
    ]
    loss.backward()
    assert {"a 2 grad -20", "b -3 grad 10"} <= set(lines(draw(loss)))
    assert "a 2 grad -3 .grad now holds -20" in lines(draw(a * b))


def test_a_module_names_its_parameters_and_unsaved_values_are_found():
    layer, x = nn.Linear(2, 1), tg.tensor([[1.0, 2.0]])
    nn.init.ones_(layer.weight), nn.init.ones_(layer.bias)
    picture = draw(layer(x).tanh().sum(), layer)
    assert any(
        x.startswith("linear#1 = linear(x, weight, bias) shape (1, 1) [[4]]")
        for x in lines(picture)
    )
    assert {"weight", "bias", "shape (1, 2)", "4", "grad"} <= set(texts(picture))


@pytest.mark.parametrize(
    "change", [lambda w: w.data.add_(10), lambda w: w.detach().numpy().fill(7)]
)
def test_no_value_is_made_up_after_a_change(change):
    w, v = leaf([1.0]), leaf([2.0])
    loss = (w + v).sum()
    change(w)
    assert "add#1 = add(w, v) shape (1,) grad [1]" in lines(draw(loss))


def test_inputs_are_in_order_and_options_are_not_inputs():
    w, data = leaf([1.0, 2.0]), tg.tensor([3.0, 4.0])
    text = str(draw(tg.stack([data / w, data, w**2], dim=1)))
    assert "div(data, w)" in text and "pow(w, 2)" in text
    assert "stack(div#1, constant, pow#1)" in text


class Double(Function):
    @staticmethod
    def forward(ctx, x):
        return 2 * x


class Both(Function):
    @staticmethod
    def forward(ctx, x):
        return x + 1, x - 1

    @staticmethod
    def backward(ctx, first, second):
        return first + second


def test_a_function_is_one_box_and_may_lack_a_backward():
    w = leaf(1.0)
    listing = lines(draw(Double.apply(w)))
    assert listing[:2] == ["w 1", "Double#1 = Double(w) 2"]
    assert listing[2].startswith("backward would fail")


def test_a_function_with_two_outputs():
    w = leaf(3.0)
    up, down = Both.apply(w)
    assert lines(draw(up * down))[:3] == [
        "w 3 grad 6",
        "Both#1 = Both(w)",
        "up = output0(Both#1) 4 grad 2",
    ]


@pytest.mark.parametrize("name", HOSTILE)
def test_names_stay_text(name):
    w = leaf(1.0)
    found = texts(draw(w.exp(), {name: w}))
    assert name in found and len(found) == len(texts(draw(w.exp(), {"w": w})))


def test_unprintable_and_empty_names():
    w = leaf(1.0)
    assert r"a\x00\n\x1b\ud800" in texts(draw(w, {"a\0\n\x1b\ud800": w}))
    assert "leaf#1" in texts(draw(w, {"": w})) and texts(draw(w, {" ": w}))


def test_a_big_model_is_folded_by_module():
    model = nn.TransformerEncoder(nn.TransformerEncoderLayer(8, 2, 16), 12)
    picture = draw(F.mse_loss(model(tg.ones(3, 2, 8)), tg.zeros(3, 2, 8)), model)
    assert {"layers.0", "layers.11"} <= set(texts(picture))
    assert "folded by module" in str(picture) and "cut" not in str(picture)


def chain(w):
    total = w
    for _ in range(3000):
        total = total + w
    return total.sum()


def tangle(w):
    values = [w]
    for _ in range(100):
        values.append(tg.stack(values).mean(0))
    return values[-1]


def fan(w):
    return tg.cat([w * i for i in range(3000)]).sum()


@pytest.mark.parametrize("build", [chain, tangle, fan])
def test_a_big_graph_is_cut(build, monkeypatch):
    w = leaf([1.0])
    loss = build(w)
    assert any(text.startswith("The picture is cut") for text in texts(draw(loss)))
    monkeypatch.setattr(graphs, "MOST_OPS", 100)
    assert "grad" not in str(draw(loss))  # It would be only a part.


def test_saving(tmp_path):
    pytest.importorskip("pygraphviz")
    picture = draw(leaf([1.0, 2.0]).sum())
    for name, start in ("a.svg", b"<svg"), ("a.PNG", b"\x89PNG"), ("a.dot", b"digraph"):
        picture.save(tmp_path / name)
        assert (tmp_path / name).read_bytes().startswith(start)
    assert picture._repr_svg_() == picture.svg
    with pytest.raises(ValueError, match="must end in"):
        picture.save(tmp_path / "a.jpg")


def test_rendering_is_silent():
    pytest.importorskip("pygraphviz")
    code = "import tinygrad_edu as tg; tg.learn.draw(tg.ones(1).requires_grad_()).svg"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True).stderr == b""


def test_without_pygraphviz_there_is_still_text(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "pygraphviz", None)
    loss = leaf(1.0).exp()
    assert draw(loss)._repr_svg_() is None and "loss = exp" in repr(draw(loss))
    assert explain(loss)._repr_html_() is None and "loss = exp" in repr(explain(loss))
    with pytest.raises(ImportError, match="pip install pygraphviz"):
        draw(loss).save(tmp_path / "a.svg")


def test_misuse():
    w = leaf(1.0)
    with pytest.raises(RuntimeError, match="grad"):
        draw(tg.ones(1))
    for names in [w], {"w": 1.0}:
        with pytest.raises(TypeError, match="names"):
            draw(w, names)


def test_an_added_number_is_named():
    x = leaf([1.0, 2.0])
    text = str(draw(((x - 5) ** 2 + (x + 0.25) ** 2 + (3 - x) ** 2).sum()))
    assert "sub(x, 5)" in text and "add(x, 0.25)" in text and "sub(3, x)" in text
