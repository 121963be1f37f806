import copy

import extending
import numpy as np
from support import check

import tinygrad_edu as T


def test_the_check_tells_the_right_derivative_from_the_wrong_one():
    assert extending.check(extending.SnakeOp)
    assert not extending.check(extending.SlippedSnakeOp)


def network(example):
    example.torch.manual_seed(0)
    nn = example.nn
    return nn.Sequential(nn.Linear(1, 8), example.Snake(8), nn.Linear(8, 1))


def test_the_three_together_learn_the_wave():
    model = network(extending)
    losses = extending.train(model)
    assert losses[-1] < losses[0] / 100
    assert (model[1].frequency != 1).all()


def test_the_optimizer_caps_its_step_and_resumes():
    param, unused = T.zeros(2, requires_grad=True), T.ones(1, requires_grad=True)
    first = extending.CappedSGD([param, unused], lr=0.5)
    param.grad = T.tensor([30.0, 40.0])
    first.step()
    check(param, [-0.3, -0.4])

    second = extending.CappedSGD([param, unused])
    second.load_state_dict(copy.deepcopy(first.state_dict()))
    param.grad = T.zeros(2)  # Only the saved mean can move it now.
    second.step()
    check(param, [-0.6, -0.8])
    check(unused, [1])


def test_pytorch_trains_it_alike(on_pytorch):
    theirs = on_pytorch("extending")
    ours, expected = (x.train(network(x)) for x in (extending, theirs))
    np.testing.assert_allclose(ours, expected, atol=1e-5)
    assert theirs.check(theirs.SnakeOp) and not theirs.check(theirs.SlippedSnakeOp)


def test_the_script_runs(run_script):
    done = run_script("extending.py")
    assert done.returncode == 0, done.stderr
    assert "SnakeOp passes" in done.stdout and "SlippedSnakeOp fails" in done.stdout
    assert "Snake(features=8)" in done.stdout
