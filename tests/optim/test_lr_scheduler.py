import copy

import pytest
from support import assert_agrees, leaf

import tinygrad_edu as T
from tinygrad_edu.optim import lr_scheduler

SINGLE = """
LambdaLR(o, lambda e: 0.9**e); LambdaLR(o, [Decay(), lambda e: e]); StepLR(o, 3, 0.5)
MultiplicativeLR(o, Decay()); MultiStepLR(o, [0, 2, 5, 5, 9]); ConstantLR(o); LinearLR(o)
LinearLR(o, 1.0, 0.0, 8); ExponentialLR(o, 0.9); PolynomialLR(o, 9, 2)
CosineAnnealingLR(o, 5, 0.01); CosineAnnealingWarmRestarts(o, 3)
CosineAnnealingWarmRestarts(o, 2, 2, 0.01); CyclicLR(o, 0.01, [0.1, 0.2], 3)
CyclicLR(o, 0.01, 0.1, 2, 3, 'triangular2')
CyclicLR(o, 0.01, 0.1, 2, mode='exp_range', gamma=0.9, cycle_momentum=False)
CyclicLR(o, 0.01, 0.1, 2, scale_fn=Decay(), scale_mode='iterations'); OneCycleLR(o, 1.0, 20)
OneCycleLR(o, [1, 2], epochs=4, steps_per_epoch=5, three_phase=True, anneal_strategy='linear')
"""
OTHERS = """
SequentialLR(o, [LinearLR(o), CosineAnnealingLR(o, 6), ExponentialLR(o, 0.5)], [4, 12])
SequentialLR(o, [ConstantLR(o), CosineAnnealingWarmRestarts(o, 3)], [2])
SequentialLR(o, [ChainedScheduler([ConstantLR(o), StepLR(o, 2)]), LambdaLR(o, Decay())], [7])
ChainedScheduler([LinearLR(o), StepLR(o, 4), CosineAnnealingLR(o, 30)])
ReduceLROnPlateau(o, patience=1, cooldown=2, min_lr=[0.005, 0])
ReduceLROnPlateau(o, 'max', 0.5, 0, 1.5, 'abs'); ReduceLROnPlateau(o, factor=1)
SequentialLR(o, [LinearLR(o)], [2]); OneCycleLR(o, 1.0, 5); OneCycleLR(o, 1.0); LinearLR(o, 0)
StepLR(None, 1); StepLR(o, 1, last_epoch=3); LambdaLR(o, [abs]); CyclicLR(o, 0, 1, mode='x')
"""
SINGLE, OTHERS = (
    [s.strip() for s in text.replace("\n", ";").split(";") if s] for text in (SINGLE, OTHERS)
)


class Decay:
    def __init__(self):
        self.rate = 0.8

    def __call__(self, epoch):
        return self.rate**epoch


def optimizer_of(F, name="SGD"):
    a, b = (F.ones(1, requires_grad=True) for _ in range(2))
    return getattr(F.optim, name)([{"params": a}, {"params": b, "lr": 0.5}], lr=0.1)


def build(F, source, optimizer):
    return eval(source, {**vars(F.optim.lr_scheduler), "o": optimizer, "Decay": Decay})


def run(scheduler, epochs):
    history = []
    for epoch in range(epochs):
        scheduler.optimizer.step()
        scheduler.step(*[abs(epoch - 3)] * hasattr(scheduler, "patience"))
        groups = scheduler.optimizer.state_dict()["param_groups"]
        history.append((scheduler.get_last_lr(), groups))
    return history


@pytest.mark.parametrize("name", ["SGD", "Adam"])
@pytest.mark.parametrize("source", SINGLE + OTHERS)
def test_rates_and_state_match_pytorch(torch, source, name):
    def program(F):
        scheduler = build(F, source, optimizer_of(F, name))
        first, history = scheduler.get_last_lr(), run(scheduler, 9)
        saved = copy.deepcopy([scheduler.state_dict(), scheduler.optimizer.state_dict()])
        resumed = build(F, source, optimizer_of(F, name))
        resumed.load_state_dict(copy.deepcopy(saved[0]))
        resumed.optimizer.load_state_dict(saved[1])
        return first, history, saved[0], run(resumed, 10)

    assert_agrees(torch, program)


@pytest.mark.parametrize("source", SINGLE)
def test_last_epoch_and_explicit_epochs_match_pytorch(torch, source):
    def program(F):
        optimizer = optimizer_of(F)
        run(build(F, source, optimizer), 2)
        scheduler = build(F, source[:-1] + ", last_epoch=2)", optimizer)
        rates = [scheduler.get_last_lr(), run(scheduler, 4)]
        for epoch in 0, 11, 4.5, 6:
            scheduler.step(epoch)
            rates.append(scheduler.get_last_lr())
        return rates

    assert_agrees(torch, program)


def test_step_lr_first_decays_after_step_size_epochs():
    scheduler = lr_scheduler.StepLR(T.optim.SGD([leaf(1.0)], lr=1.0), step_size=2, gamma=0.5)
    assert [rates for (rates,), _ in run(scheduler, 4)] == [1, 0.5, 0.5, 0.25]


def test_a_scheduler_written_in_pytorchs_manner():
    class Warmup(lr_scheduler._LRScheduler):
        def __init__(self, optimizer, steps):
            self.steps = steps
            super().__init__(optimizer)

        def get_lr(self):
            return [lr * min(1, self._step_count / self.steps) for lr in self.base_lrs]

    scheduler = Warmup(T.optim.Adam([leaf(1.0)], lr=1.0), 4)
    assert [rates for (rates,), _ in run(scheduler, 4)] == [0.5, 0.75, 1, 1]


def test_stepping_before_the_optimizer_is_pointed_out():
    scheduler = lr_scheduler.StepLR(optimizer_of(T), 1)
    with pytest.warns(UserWarning, match="optimizer first"):
        scheduler.step()
