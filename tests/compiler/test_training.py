"""Training steps leave what eager ones do, whatever is done to the model between them."""

import copy

import pytest
from compiler.scenarios import (
    BACKENDS,
    batch,
    compare,
    like_eager,
    network,
    script,
    training_step,
)

import tinygrad_edu as T
from tinygrad_edu import autograd, distributions, nn, optim
from tinygrad_edu.nn import functional as F
from tinygrad_edu.optim import lr_scheduler as lr

# What is done between calls, and how many traces there are in the end.
CHANGES = {
    "model.eval()": 2,
    "model[0].requires_grad_(False)": 2,
    "model[0].weight.data = T.randn(4, 3)": 1,
    "model[0].weight.data = T.randn(3, 4).T": 2,
    "model[0].weight.data.mul_(2)": 1,
    "model[0].weight = nn.Parameter(T.randn(4, 3))": 3,
    "model[0].bias = None": 2,
    "model.load_state_dict({k: v + 1 for k, v in model.state_dict().items()})": 1,
    "model.load_state_dict({k: v + 1 for k, v in model.state_dict().items()}, assign=True)": None,
    "model.append(nn.Tanh())": 2,
    "model[1] = nn.ReLU()": 2,
    "model[2].p = 0.1": 2,
    "model[4].weight = model[3].weight": 2,
    "model[4].weight.data = model[3].weight.data.clone()": 1,
    "model[0].register_forward_hook(lambda m, x, y: y * 2)": 2,
    "model.register_forward_pre_hook(lambda m, x: x[0] * 2)": 2,
    "model[3].register_full_backward_hook(lambda m, g, _: (g[0] * 0,))": 2,
    "model[0].bias.register_hook(lambda g: -g)": 2,
    "hook.remove()": 2,
    "optimizer.register_step_post_hook(lambda *_: model[0].bias.data.zero_())": 2,
    "nn.utils.parametrizations.weight_norm(model[0])": None,
    "optimizer.add_param_group({'params': extra.parameters()}); model.append(extra)": 2,
    "optimizer.param_groups[0].update(lr=0.2, betas=(0.5, 0.6), eps=0.1)": 1,
    "optimizer.param_groups[0].update(lr=T.tensor(0.2))": 1,
    "optimizer.param_groups[0].update(weight_decay=0.5, maximize=True)": 2,
    "optimizer.state.clear()": 2,
    "optimizer.load_state_dict(copy.deepcopy(optimizer.state_dict()))": 1,
    "optimizer.zero_grad()": 1,
    "model[0].weight.grad.add_(1)": 1,
    "model[0].weight.grad.requires_grad_()": 1,
    "optimizer = optim.SGD(model.parameters(), 0.1)": 2,
    "model = copy.deepcopy(model); optimizer = optim.Adam(model.parameters())": 2,
    "model.double(); optimizer.state.clear(); x, y = x.double(), y.double()": 2,
    "x, y = x[:2], y[:2]": 2,
    "x = x.T.contiguous().T": 2,
    "x = T.from_numpy(x.numpy())": 1,
    "x.requires_grad_()": 3,
}
MODEL = """
layers = nn.Linear(3, 4), nn.Tanh(), nn.Dropout(), nn.Linear(4, 4), nn.Linear(4, 4)
model, extra, x, y = nn.Sequential(*layers), nn.Linear(4, 4), T.randn(5, 3), T.randn(5, 4)
optimizer = optim.Adam(model.parameters(), 0.05)
hook = model[4].bias.register_hook(lambda g: -g)

def step(x, y):
    optimizer.zero_grad()
    loss = F.mse_loss(model(x), y)
    loss.backward()
    optimizer.step()
    return loss
"""


@pytest.mark.parametrize("change", CHANGES)
def test_between_calls(change):
    def scenario(compile):
        names = script(MODEL, copy=copy)
        step = compile(names["step"])
        for call in range(6):
            exec(change * (call == 2), names)
            yield step(names["x"], names["y"]), names["model"], names["optimizer"], names["x"].grad

    (step,) = compare(scenario)
    assert step.replays >= 3 and CHANGES[change] in (None, step.traces_made)


# The end of a step, after `loss = ...`. Some lines also run before each call.
ENDINGS = {
    "cleared last": "loss.backward(); optimizer.step(); optimizer.zero_grad()",
    "cleared by the model": "model.zero_grad(); loss.backward(); optimizer.step()",
    "zeroed": "optimizer.zero_grad(set_to_none=False); loss.backward(); optimizer.step()",
    "set to None": "for p in params: p.grad = None\n    loss.backward(); optimizer.step()",
    "never cleared": "loss.backward(); optimizer.step()",
    "accumulated": "loss.backward()\n    if i % 2: optimizer.step(); optimizer.zero_grad()",
    "twice": "model.zero_grad(); loss.backward(); optimizer.step(); optimizer.step()",
    "two passes": "model.zero_grad(); loss.backward(retain_graph=True); (2 * loss).backward()",
    "closure": "optimizer.step(lambda: (model.zero_grad(), loss.backward()))",
    "clipped": "loss.backward(); nn.utils.clip_grad_value_(params, 0.01); optimizer.step()",
    "rate set": "optimizer.param_groups[0]['lr'] = 0.3; loss.backward(); optimizer.step()",
    "by hand": "loss.backward()\n    with T.no_grad():\n"
    "        for p in params: p -= 0.1 * p.grad; p.grad.zero_()",
    "through data": "loss.backward()\n    for p in params: p.data -= 0.1 * p.grad.data",
    "new data": "loss.backward()\n    for p in params: p.data = p.data - p.grad; p.grad = None",
    "autograd.grad": "for p, g in zip(params, T.autograd.grad(loss, params)): p.data.sub_(g)",
    "grad assigned": "for p, g in zip(params, T.autograd.grad(loss, params)): p.grad = g * 2",
    "mode switched": "model.eval(); loss = loss + model(x).sum(); model.train()",
    "average": "loss.backward(); optimizer.step()\n"
    "    for a, p in zip(other.parameters(), params): a.data.lerp_(p.data, 0.1)",
    "state copied": "loss.backward(); optimizer.step(); other.load_state_dict(model.state_dict())",
}
LOOP = """
model, other = (nn.Sequential(nn.Linear(3, 4), nn.Dropout(), nn.Linear(4, 2)) for _ in "ab")
params = list(model.parameters())
optimizer = optim.Adam(params, 0.05)

def step(x, y, i):
    loss = F.mse_loss(model(x), y)
    {}
    return loss
"""


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("ending", ENDINGS)
def test_ways_to_end_a_step(ending, backend):
    def scenario(compile):
        names = script(LOOP.format(ENDINGS[ending]))
        step, params = compile(names["step"]), names["params"]
        for i in range(6):
            yield step(*batch(), i % 2), names["model"], names["other"], names["optimizer"]
            yield [params[0].grad, params[1].grad is not None and params[1].grad[:1]][: i % 3]

    (step,) = compare(scenario, backend)
    assert step.traces_made <= 3 <= step.replays


OPTIMIZERS = [name for name in optim.__all__ if name[0].isupper()]
OPTIMIZERS = sorted(set(OPTIMIZERS) - {"Optimizer", "LBFGS"})


@pytest.mark.parametrize("name", OPTIMIZERS)
def test_every_option_of_every_optimizer(name):
    def scenario(compile):
        model = nn.Linear(3, 2)
        optimizer = getattr(optim, name)(model.parameters(), lr=0.01)
        step, group = compile(training_step(model, optimizer)), optimizer.param_groups[0]
        for option in sorted(set(group) - {"params", "differentiable", "capturable"}):
            old = group[option]
            if isinstance(old, tuple):
                group[option] = tuple(x * 0.9 for x in old)
            elif old is not None:
                group[option] = not old if isinstance(old, bool) else old * 0.9 or 0.1
            if option in ("amsgrad", "centered", "momentum"):  # These need other state.
                optimizer.state.clear()
            for _ in range(3):
                yield step(*batch()), model, optimizer

    assert compare(scenario)[0].replays


SCHEDULES = {
    lr.ChainedScheduler: lambda o: ([lr.StepLR(o, 2), lr.ExponentialLR(o, 0.9)],),
    lr.ConstantLR: lambda o: (o, 0.5, 3),
    lr.CosineAnnealingLR: lambda o: (o, 5),
    lr.CosineAnnealingWarmRestarts: lambda o: (o, 3),
    lr.CyclicLR: lambda o: (o, 0.01, 0.1, 2),
    lr.ExponentialLR: lambda o: (o, 0.9),
    lr.LambdaLR: lambda o: (o, lambda n: 1 / (1 + n)),
    lr.LinearLR: lambda o: (o,),
    lr.MultiStepLR: lambda o: (o, [2, 4]),
    lr.MultiplicativeLR: lambda o: (o, lambda n: 0.9),
    lr.OneCycleLR: lambda o: (o, 0.1, 10),
    lr.PolynomialLR: lambda o: (o,),
    lr.ReduceLROnPlateau: lambda o: (o, "min", 0.5, 0),
    lr.SequentialLR: lambda o: (o, [lr.LinearLR(o), lr.StepLR(o, 1)], [3]),
    lr.StepLR: lambda o: (o, 2),
}


@pytest.mark.parametrize("inside", [False, True])
@pytest.mark.parametrize("kind", SCHEDULES)
def test_a_schedule_needs_no_new_trace(kind, inside):
    def scenario(compile):
        model = nn.Linear(3, 2)
        optimizer = optim.Adam(model.parameters(), 0.1)
        schedule, train = kind(*SCHEDULES[kind](optimizer)), training_step(model, optimizer)
        train = train if inside else compile(train)

        def step(x, y):
            loss = train(x, y).detach()
            schedule.step(loss) if kind is lr.ReduceLROnPlateau else schedule.step()

        step = compile(step) if inside else step
        for _ in range(7):
            yield step(*batch()), model, optimizer, schedule.get_last_lr()

    assert compare(scenario)[0].traces_made == 1


@like_eager(traces=1)
def test_two_optimizers_and_a_gradient_penalty(compile):
    forger, critic = nn.Linear(2, 3), network()
    forging, judging = optim.Adam(forger.parameters()), optim.SGD(critic.parameters(), 0.1)

    @compile
    def step(real):
        fake, label = forger(T.Tensor(5, 2).normal_()), T.full((5, 2), 1.0)
        critic.zero_grad()
        F.binary_cross_entropy_with_logits(critic(real), label).backward()
        between = T.lerp(real, fake.detach(), T.rand(5, 1)).requires_grad_(True)
        (slope,) = autograd.grad(critic(between).sum(), between, create_graph=True)
        penalty = ((slope.norm(2, dim=1) - 1) ** 2).mean()
        (F.mse_loss(critic(fake.detach()), label.fill_(0)) + penalty).backward()
        judging.step()
        for parameter in critic.parameters():
            parameter.data.clamp_(-0.4, 0.4)
        critic.requires_grad_(False)
        forging.zero_grad()
        loss = F.mse_loss(critic(fake), label.fill_(1))
        loss.backward()
        forging.step()
        critic.requires_grad_(True)
        return {"loss": loss.item(), "penalty": penalty.item(), "size": len(real)}

    for _ in range(4):
        yield step(T.randn(5, 3)), forger, critic, forging


@like_eager(traces=2)
def test_a_trainer_that_carries_recurrent_state(compile):
    class Trainer:
        def __init__(self):
            self.rnn, self.state, self.history, self.steps = nn.LSTM(3, 2), None, [], 0
            self.optimizer, self.total = optim.Adagrad(self.rnn.parameters()), T.zeros(())

        @compile
        def step(self, batch, number):
            self.optimizer.zero_grad()
            self.output, state = self.rnn(batch["x"], self.state)
            self.state, self.size = tuple(x.detach() for x in state), len(batch["x"])
            loss = F.mse_loss(self.output, batch["y"])
            loss.backward()
            self.optimizer.step()
            self.total += loss.detach()
            return loss.item()

    trainer = Trainer()
    for i in range(5):
        x, y = batch()
        trainer.history.append(trainer.step({"x": x, "y": y, "file": f"{i}.png"}, i))
        trainer.steps, trainer.size = i, 0
        yield trainer.history, trainer.output, trainer.state, trainer.total, trainer.rnn


@like_eager(traces=2)
def test_state_that_is_detached_in_place(compile):
    cell = nn.GRUCell(3, 2)

    @compile
    def step(x, y, hidden):
        hidden = cell(x, hidden.detach_())
        cell.zero_grad()
        F.mse_loss(hidden, y).backward()
        return hidden

    hidden = T.zeros(5, 2)
    for _ in range(4):
        hidden = step(*batch(), hidden)
        yield hidden, cell


@like_eager(traces=1)
def test_an_averaged_model(compile):
    model = network()
    average = optim.swa_utils.AveragedModel(model, avg_fn=optim.swa_utils.get_ema_avg_fn(0.5))
    train = training_step(model, optim.SGD(model.parameters(), 0.1))
    step = compile(lambda x, y: (train(x, y), average.update_parameters(model)))
    for call in range(6):
        average.n_averaged *= call != 3
        yield step(*batch()), average


@like_eager(traces=1)
def test_distributions_and_a_generator(compile):
    encoder, generator = nn.Linear(3, 4), T.Generator().manual_seed(1)

    @compile
    def step(x):
        mean, log_scale = encoder(x + T.randn(5, 3, generator=generator)).chunk(2, dim=-1)
        posterior = distributions.Normal(mean, log_scale.exp())
        gap = distributions.kl_divergence(posterior, distributions.Normal(0.0, 1.0)).mean()
        choice = distributions.Categorical(logits=posterior.rsample())
        encoder.zero_grad()
        (gap - choice.log_prob(choice.sample()).sum()).backward()
        return gap, T.multinomial(x.abs(), 2, True), x[T.randperm(5)[:2]]

    for _ in range(4):
        yield step(T.randn(5, 3)), encoder, generator.get_state()


@like_eager(traces=3)
def test_a_function_and_an_optimizer_of_ones_own(compile):
    slope = 1.0

    class Swish(autograd.Function):
        @staticmethod
        def forward(ctx, x):
            ctx.save_for_backward(x)
            ctx.gate = x.sigmoid()
            return x * ctx.gate

        @staticmethod
        def backward(ctx, grad):
            return slope * grad * ctx.gate * (1 + ctx.saved_tensors[0] * (1 - ctx.gate))

    class Heavy(optim.Optimizer):
        @T.no_grad()
        def step(self):
            for group in self.param_groups:
                for p in group["params"]:
                    speed = self.state[p].setdefault("speed", T.zeros_like(p))
                    p.add_(speed.mul_(0.9).add_(p.grad), alpha=-group["lr"])

    model = network()
    optimizer = Heavy(model.parameters(), {"lr": 0.1})
    step = compile(training_step(lambda x: Swish.apply(model(x)), optimizer))
    for call in range(6):
        slope = 1.0 if call < 3 else 0.5
        yield step(*batch()), model, optimizer


@like_eager(traces=2)
def test_an_op_of_ones_own(compile):
    from tinygrad_edu.core.op import OPS, Array, op

    power = 2

    @op()
    def own_power(x: Array) -> Array:
        return (abs(x) ** power).cumsum(0)

    del OPS["own_power"]
    own_power.derivative("x")(lambda grad, x: grad * x * power)
    model = network()
    step = compile(training_step(lambda x: own_power(model(x)), optim.SGD(model.parameters())))
    for call in range(4):
        power = 2 + call // 2
        yield step(*batch()), model


@like_eager()
def test_derivatives_with_respect_to_each_new_batch(compile):
    model = network()

    @compile
    def step(x):
        (slope,) = autograd.grad(model(x.requires_grad_()).sum(), x, create_graph=True)
        hidden = slope * 2
        hidden.retain_grad()
        hidden.square().sum().backward()
        return hidden

    for _ in range(4):
        x = T.randn(5, 3)
        yield step(x).grad, x, x.grad, model


def test_the_source_names_tensors_as_the_model_does():
    named = nn.ModuleDict({"fc1": nn.Linear(3, 2)})
    for model, run, name in (named, lambda x: named["fc1"](x), "fc1"), (network(), None, "model_0"):
        optimizer = optim.Adam(model.parameters())
        step = T.compile(training_step(run or model, optimizer), backend="numpy")
        step(*batch())
        inputs = step.source.partition("(")[2].partition(")")[0].replace(",", " ").split()
        assert {"x", "y", *(f"{name}_weight{x}" for x in ("", "_grad", "_exp_avg"))} <= set(inputs)
