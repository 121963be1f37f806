import math

import pytest
import xor

COLUMNS = [("tanh", "tutorial's"), ("tanh", "true"), ("sigmoid", "tutorial's"), ("sigmoid", "true")]
LAST_LOSSES = {
    0: ["0.004734", "0.0383903", "0.000635142", "0.0027987"],
    1: ["0.00759401", "0.69314", "0.00213923", "0.693147"],
    2: ["0.00732153", "0.693139", "0.693147", "0.693147"],
}


@pytest.mark.parametrize("seed", LAST_LOSSES)
@pytest.mark.parametrize(("activation", "gradient"), COLUMNS)
def test_seeds_table(activation, gradient, seed):
    expected = LAST_LOSSES[seed][COLUMNS.index((activation, gradient))]
    run = xor.run_seed(activation, gradient, seed)
    assert f"{run.loss:.6g}" == expected
    assert len(run.curve) == {"tanh": 50, "sigmoid": 1000}[activation]
    assert ("stalls" in str(run)) == expected.startswith("0.693")


@pytest.mark.parametrize("gate", ["AND", "OR"])
def test_perceptron_learns(gate):
    weights, mistakes = xor.train_perceptron(gate)
    assert mistakes[0] > 0 == mistakes[-1]
    assert xor.threshold_unit(weights)(xor.INPUTS).tolist() == xor.GATES[gate].flatten().tolist()


def test_perceptron_never_learns_xor():
    assert min(xor.train_perceptron("XOR", epochs=200)[1]) > 0


def test_zeros_stay_at_ln_2():
    run = xor.run_zeros()
    assert [*run.curve, run.loss] == pytest.approx([math.log(2)] * 51, rel=1e-15)
    assert not any(param.any() for param in run.model.parameters())


def test_learning_rate_can_be_too_small_or_too_large():
    assert [xor.run_rate(lr).solved for lr in (0.01, 0.1, 10)] == [False, True, False]


def test_each_initialisation_gives_its_own_start(monkeypatch):
    monkeypatch.setitem(xor.STEPS, "tanh", 1)
    assert len({xor.run_init(name).loss for name in xor.INITS}) == len(xor.INITS)


def test_or_and_and_start_learns_xor():
    run = xor.run_init("custom OR and AND, by name")
    assert (run.model(xor.INPUTS) > 0.5).flatten().tolist() == [False, True, True, False]


def test_default_run_plots_every_part(monkeypatch, tmp_path, capsys):
    monkeypatch.setattr(xor, "STEPS", {"tanh": 101, "sigmoid": 101})
    xor.main(["--save", "a/b"])
    names = ["init", "learning-rate", "perceptron", "seeds-sigmoid", "seeds-tanh", "zeros"]
    assert sorted(path.name for path in (tmp_path / "a/b").iterdir()) == [
        f"xor-{name}.png" for name in names
    ]
    assert "XOR not learned" in capsys.readouterr().out
