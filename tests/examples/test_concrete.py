import concrete
import numpy as np
import pytest
from regression import diverged


def test_bundled_data():
    rows = np.loadtxt(concrete.DATA, delimiter=",", skiprows=1)
    sums = [289602.9, 76112.7, 55814.0, 187014.3, 6390.8, 1002106.5, 796787.9, 47032, 36892.5]
    assert rows.shape == (1030, 9)
    assert rows.sum(axis=0) == pytest.approx(sums, rel=1e-12)


@pytest.mark.parametrize(
    ("width", "expected"),
    [
        ("narrow", (449.28494351731797, 0.36886347980442996, 0.3282892756137662)),
        ("medium", (3424.4569204407526, 0.783204386764424, 0.47980596847798157)),
    ],
)
def test_numpy_recipe(width, expected):
    result = concrete.numpy_recipe(width)
    found = result.losses[0], result.losses[-1], result.test_loss
    assert found == pytest.approx(expected, rel=1e-8)
    strength = np.loadtxt(concrete.DATA, delimiter=",", skiprows=1)[:, -1]
    assert result.targets.flatten().tolist() == pytest.approx(strength[1000:], rel=1e-12)
    assert result.rms_error == pytest.approx(expected[2] ** 0.5 * strength.std(), rel=1e-8)


@pytest.mark.filterwarnings("error")
def test_wide_network_diverges_from_randn_and_stops():
    losses = concrete.numpy_recipe("wide").losses
    assert losses[0] == pytest.approx(77032.33239940688, rel=1e-8)
    assert diverged(losses)
    assert len(losses) == 2


def test_wide_network_trains_from_the_default_initialisation():
    losses = concrete.numpy_recipe("wide", "default", epochs=300).losses
    assert len(losses) == 301
    assert losses[-1] < losses[0] / 2


@pytest.mark.parametrize(
    ("last", "expected"), [(np.nan, True), (np.inf, True), (1e89, True), (50.0, False)]
)
def test_diverged(last, expected):
    assert diverged([1.0, last]) == expected


@pytest.mark.parametrize(
    ("width", "before", "after"), [("narrow", "1.1702", 0.10), ("wide", "1.1794", 0.03)]
)
def test_pytorch_recipe(width, before, after, capsys):
    result = concrete.pytorch_recipe(width)
    assert f"Loss before: tensor({before}, grad_fn=<MseLossBackward0>)\n" in capsys.readouterr().out
    assert len(result.losses) == 3002
    # At these learning rates the loss oscillates, and rounding decides where the last step lands.
    assert np.median(result.losses[-100:]) == pytest.approx(after, rel=0.3)
    assert result.rms_error == pytest.approx(
        result.test_loss**0.5 * concrete.load_concrete()[2].item(), rel=1e-5
    )
