"""Two copies of one training run, one of them compiled, under the same random interference."""

import copy

import pytest
from compiler.scenarios import BACKENDS, assert_alike, script, snapshot
from hypothesis import settings, strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule, run_state_machine_as_test

import tinygrad_edu as T

RUN = """
T.manual_seed(0)
layers = nn.Linear(3, 4), nn.Tanh(), nn.BatchNorm1d(4), nn.Dropout(0.3), nn.Linear(4, 3)
model = nn.Sequential(*layers).double()
optimizer = optim.{}
group = lambda: optimizer.param_groups[0]
config, kept, hooks = {{"scale": 1.0, "clear": True, "seen": []}}, [], []
total, last = T.zeros((), dtype=T.float64), None

def step(x, y):
    global total, last
    if config["clear"]:
        optimizer.zero_grad()
    last = model(x)
    loss = F.cross_entropy(last, y) * config["scale"]
    loss.backward()
    nn.utils.clip_grad_norm_(model.parameters(), 1.0)
    optimizer.step()
    total = total + loss.detach()
    return loss
"""
OPTIMIZERS = ["SGD(model.parameters(), 0.1, 0.9)", "AdamW(model.parameters(), 0.01, eps=1e-3)"]
CHANGES = [
    "model.train(not model.training)",
    "model[0].requires_grad_(not model[0].weight.requires_grad)",
    "model[0].weight.data = model[0].weight.data * 0.9",
    "model[4].bias.data.add_(0.1)",
    "model[4].bias.grad = T.ones(3, dtype=T.float64)",
    "model[1] = nn.Sigmoid() if isinstance(model[1], nn.Tanh) else nn.Tanh()",
    "model[2].reset_running_stats()",
    "model[3].p = 0.5 - model[3].p",
    "model.load_state_dict({k: v * 1 for k, v in model.state_dict().items()})",
    "model.zero_grad(set_to_none=False)",
    "optimizer.zero_grad()",
    "optimizer.state.clear()",
    "optimizer.load_state_dict(optimizer.state_dict())",
    "model, optimizer = copy.deepcopy((model, optimizer))",
    "group()['lr'] *= 0.7",
    "group()['weight_decay'] = 0.1 - group()['weight_decay']",
    "config['scale'] += 1",
    "config['clear'] ^= True",
    "config['seen'].append(0)",
    "kept += [model[4].weight.grad, last, total]",
    "kept += [p.grad.view(-1) for p in model.parameters() if p.grad is not None]",
    "hooks.append(model[4].weight.register_hook(lambda grad: -grad))",
    "hooks.append(model[1].register_forward_hook(lambda layer, x, y: y + 1))",
    "hooks and hooks.pop().remove()",
]


class Twins(RuleBasedStateMachine):
    def __init__(self, backend):
        super().__init__()
        self.backend = backend

    @initialize(optimizer=st.sampled_from(OPTIMIZERS))
    def start(self, optimizer):
        self.runs = [script(RUN.format(optimizer), copy=copy) for _ in range(2)]
        self.runs[0]["step"] = T.compile(self.runs[0]["step"], self.backend, fullgraph=True)

    @rule(
        changes=st.lists(st.sampled_from(CHANGES), max_size=2),
        size=st.sampled_from([4, 4, 4, 3]),
        labels=st.lists(st.sampled_from([0, 1, 2, 0, 1, 2, 7]), min_size=1, max_size=3),
        seed=st.integers(0, 99),
    )
    def change_and_train(self, changes, size, labels, seed):
        for run in self.runs:
            T.manual_seed(seed)
            exec("\n".join(changes), run)
            for label in labels:
                try:
                    loss = run["step"](T.randn(size, 3).double(), T.full((size,), label))
                except IndexError as error:
                    loss = str(error)
                run["kept"] += [loss, T.rand(1)]
        watched = "model", "optimizer", "kept", "total", "last"
        assert_alike(*[snapshot([run[name] for name in watched]) for run in self.runs])


@pytest.mark.parametrize("backend", BACKENDS)
def test_compiled_keeps_step_with_eager(backend):
    if backend == "native":
        pytest.importorskip("llvmlite")
    examples = settings().max_examples // (2 if backend == "numpy" else 10)
    limits = settings(max_examples=examples, stateful_step_count=8)
    run_state_machine_as_test(lambda: Twins(backend), settings=limits)
