import numpy as np
import own_data
import pytest
from table import Table, TableError


def linear_rows(rows=200, features=3):
    x = np.random.default_rng(1).normal(size=(rows, features))
    return np.column_stack([x, 100 + 10 * x[:, 0]])


def fit(rows):
    return own_data.fit(*own_data.split(rows), "medium", steps=200)


def test_split_uses_each_row_once():
    training, test = own_data.split(np.arange(100.0).reshape(-1, 1))
    assert len(test) == 20
    assert sorted([*training[:, 0], *test[:, 0]]) == list(range(100))


def test_file_sorted_by_target_is_tested_across_its_range():
    rows = linear_rows()
    rows = rows[rows[:, -1].argsort()]
    result = own_data.fit(*own_data.split(rows), "medium")
    assert result.targets.min() < 90 and result.targets.max() > 110
    assert result.rms_error < 1


def test_test_rows_do_not_affect_training():
    training, test = own_data.split(linear_rows())
    changed = test.copy()
    changed[0] = 1e9
    first, second = (own_data.fit(training, rows, "narrow", steps=20) for rows in (test, changed))
    assert first.losses == second.losses
    assert first.predictions[1:].tolist() == second.predictions[1:].tolist()


@pytest.mark.parametrize("value", [0, 0.1, 1e30])
def test_constant_feature_changes_nothing(value):
    rows = linear_rows()
    assert fit(np.insert(rows, 1, value, axis=1)).rms_error == fit(rows).rms_error


def test_constant_target_is_predicted_exactly():
    rows = linear_rows()
    rows[:, -1] = 0.1
    assert fit(rows).rms_error == 0


@pytest.mark.parametrize("scale", [1e-60, 1e60])
def test_error_is_in_the_targets_unit(scale):
    rows = linear_rows()
    assert fit(rows * scale).rms_error / scale == pytest.approx(fit(rows).rms_error, rel=1e-3)


@pytest.mark.parametrize("shape", [(10, 1), (30, 2000), (5000, 5)])
def test_outliers_and_any_shape_train_to_a_finite_loss(shape):
    rows = linear_rows(*shape)
    rows[::7, 0] = 1e100
    rows[3, -1] = -1e12
    result = fit(rows)
    assert np.isfinite([*result.losses, result.rms_error]).all()
    assert result.losses[-1] < 1.01  # Guessing the mean scores 1, and may be the best there is.


@pytest.mark.parametrize(
    ("rows", "message"),
    [(linear_rows(9), "10 rows or more; found 9"), (np.ones((20, 3)), "no feature varies")],
)
def test_nothing_to_learn_from(rows, message):
    with pytest.raises(TableError, match=message):
        own_data.run(Table(["a", "b", "c", "y"][-rows.shape[1] :], rows, []), "narrow", False)
