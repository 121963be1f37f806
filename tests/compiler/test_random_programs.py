"""Random programs, with random changes between calls, give what they give eagerly."""

import numpy as np
import pytest
from compiler.programs import SIZES, Trainer, assert_alike, programs
from hypothesis import given, strategies as st

import tinygrad_edu as T


def replace_weight(trainer, n):
    trainer.weight.data = trainer.tensor(trainer.weight.shape, trainer.columns**-0.5).T


CHANGES = {
    "nothing": lambda trainer, n: None,
    "rate": lambda trainer, n: trainer.optimizer.param_groups[0].update(lr=0.01 / n),
    "rows": lambda trainer, n: setattr(trainer, "rows", n),
    "gain": lambda trainer, n: setattr(trainer, "gain", 1 / n),
    "freeze": lambda trainer, n: trainer.offset.requires_grad_(n % 2 == 0),
    "rescale": lambda trainer, n: trainer.weight.data.mul_(0.9),
    "replace": replace_weight,
    "forget": lambda trainer, n: trainer.optimizer.state.clear(),
    "longer": lambda trainer, n: setattr(trainer, "steps", [*trainer.steps, ("linear", -1, 0)]),
}
LAYOUTS = st.sampled_from(["plain", "transposed", "gaps", "repeated"])


@pytest.mark.parametrize("backend", ["numpy", "native"])
@given(programs(), LAYOUTS, st.lists(st.tuples(st.sampled_from(list(CHANGES)), SIZES), max_size=2))
def test_training_is_the_same_as_eagerly(backend, program, layout, changes):
    def train(compile):
        T.manual_seed(0)
        trainer, results = Trainer(program, np.float64), []
        step = compile(trainer.step)
        for change, n in [("nothing", 0), *changes]:
            CHANGES[change](trainer, n)
            for _ in range(3):
                results += [*step(*trainer.batch(layout)), trainer.weight.grad]
        return [*results, *trainer.state(), T.rand(1)]

    ours = train(lambda step: T.compile(step, backend, fullgraph=True))
    assert_alike(ours, train(lambda step: step), 1e-9)
