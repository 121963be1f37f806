"""An op, a layer and an optimizer of your own, which together learn a wave."""

import tinygrad_edu as torch

nn = torch.nn


class SnakeOp(torch.autograd.Function):
    """x + sin(a x)² / a: a line with a ripple, whose frequency is a."""

    @staticmethod
    def forward(ctx, x, a):
        # Nothing in here is recorded. The graph keeps x and a, and none of the values between.
        ctx.save_for_backward(x, a)
        return x + torch.sin(a * x) ** 2 / a

    @staticmethod
    def backward(ctx, grad):
        # One gradient for each input. They are made of ops, so they have derivatives in turn.
        x, a = ctx.saved_tensors
        ripple, slope = torch.sin(a * x) ** 2 / a, torch.sin(2 * a * x)
        by_x, by_a = 1 + slope, (x * slope - ripple) / a
        # Where forward broadcast an input, the engine sums its gradient back to its shape.
        return grad * by_x, grad * by_a


class SlippedSnakeOp(SnakeOp):
    """The same op with a common slip: backward ignores the gradient that arrives."""

    @staticmethod
    def backward(ctx, grad):
        return SnakeOp.backward(ctx, torch.ones_like(grad))


class Snake(nn.Module):
    """An activation that learns a frequency for each feature."""

    def __init__(self, features, frequency=2.0):
        super().__init__()
        # Being a Parameter is what puts it in parameters() and state_dict().
        self.frequency = nn.Parameter(torch.full((features,), float(frequency)))

    def forward(self, x):
        return SnakeOp.apply(x, self.frequency)

    def extra_repr(self):
        return f"features={len(self.frequency)}"


class CappedSGD(torch.optim.Optimizer):
    """Steps against the running mean of the gradient, but never further than `lr` at once."""

    def __init__(self, params, lr=0.2, momentum=0.9):
        super().__init__(params, {"lr": lr, "momentum": momentum})

    @torch.no_grad()
    def step(self):
        for group in self.param_groups:  # Schedulers change the rate here, so read it each time.
            for param in group["params"]:
                if param.grad is None:
                    continue
                state = self.state[param]  # What is kept here is saved by state_dict().
                if not state:
                    state["mean"] = torch.zeros_like(param)
                mean = state["mean"].lerp_(param.grad, 1 - group["momentum"])
                param -= group["lr"] * mean / mean.norm().clamp(min=1)


def check(op):
    """Compare backward with finite differences, which need float64."""
    x = torch.linspace(-2, 3, 15, dtype=torch.float64).reshape(5, 3).requires_grad_()
    a = torch.tensor([0.5, 1.0, -2.0], dtype=torch.float64, requires_grad=True)
    # Without raise_exception=False, a failure is an error that shows the wrong derivative.
    return all(
        checker(op.apply, (x, a), raise_exception=False)
        for checker in (torch.autograd.gradcheck, torch.autograd.gradgradcheck)
    )


def train(model, steps=300):
    """Fit a wave on a slope, and return the loss at each step."""
    x = torch.linspace(-3, 3, 64).unsqueeze(1)
    y = x / 2 + torch.sin(3 * x)
    optimizer = CappedSGD(model.parameters())
    scheduler = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, steps)
    losses = []
    for _ in range(steps):
        optimizer.zero_grad()
        loss = nn.functional.mse_loss(model(x), y)
        loss.backward()
        optimizer.step()
        scheduler.step()
        losses.append(loss.item())
    return losses


def main():
    for op in SnakeOp, SlippedSnakeOp:
        print(f"{op.__name__} {'passes' if check(op) else 'fails'} the gradient check")
    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(1, 8), Snake(8), nn.Linear(8, 1))
    print(model)
    losses = train(model)
    for step in [*range(0, len(losses), 50), len(losses) - 1]:
        print(f"step {step:3}: loss {losses[step]:.4f}")
    print("Learned frequencies:", *(f"{a:.2f}" for a in model[1].frequency.tolist()))


if __name__ == "__main__":
    main()
