"""A network with no nn: raw tensors, a custom Function and optimizer, and second derivatives."""

import torch
import torch.nn.functional as F
from torch.autograd import Function, gradcheck
from torch.autograd.functional import hessian, jacobian
from torch.optim import Optimizer

g = torch.Generator().manual_seed(2147483647)
X, Y = torch.randint(0, 9, (40, 3), generator=g), torch.randint(0, 9, (40,), generator=g)
C, W1, W2 = (torch.randn(shape, generator=g) * 0.4 for shape in [(9, 2), (6, 12), (12, 9)])
for p in C, W1, W2:
    p.requires_grad = True


class Swish(Function):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return x * torch.sigmoid(x)

    @staticmethod
    def backward(ctx, grad_output):
        (x,) = ctx.saved_tensors
        s = x.sigmoid()
        return grad_output.clone().mul_(s + x * s * (1 - s))


class Normalised(Optimizer):
    def __init__(self, params, lr):
        super().__init__(params, dict(lr=lr))

    @torch.no_grad()
    def step(self):
        for group in self.param_groups:
            for p in group["params"]:
                square = self.state[p].setdefault(
                    "square", torch.zeros_like(p, memory_format=torch.preserve_format)
                )
                square.mul_(0.9).addcmul_(p.grad, p.grad, value=0.1)
                p.addcdiv_(p.grad, square.sqrt().add_(1e-3), value=-group["lr"])


print(
    gradcheck(Swish.apply, (torch.randn(3, dtype=torch.double, generator=g, requires_grad=True),))
)
optimizer = Normalised([C, W1, W2], lr=0.02)
for _ in range(20):
    h = C[X].view(-1, 6) @ W1
    h = (h - h.mean(0, keepdim=True)) / torch.sqrt(h.var(0, keepdim=True, unbiased=True) + 1e-5)
    logits = Swish.apply(h) @ W2
    logits.retain_grad()
    counts = (logits - logits.max(1, keepdim=True).values).exp()
    loss = -(counts / counts.sum(1, keepdims=True))[torch.arange(40), Y].log().mean()
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
by_hand = (F.softmax(logits, 1) - F.one_hot(Y, num_classes=9)) / 40
print(loss, loss.log10().item() > 0, torch.allclose(by_hand, logits.grad, atol=1e-6), C[:2])
point = torch.tensor([0.5, 2.0])
print(jacobian(lambda v: v.cumsum(0).sin(), point), hessian(lambda v: v.prod() ** 2, point))
