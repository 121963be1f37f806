"""A physics-informed network solves u'' + u = 0, u(0) = 0, u'(0) = 1, with no data at all.

The loss holds derivatives of the network, so training differentiates it three times.
"""

import math

import torch
from torch import nn

torch.manual_seed(0)
torch.set_default_dtype(torch.float64)
network = nn.Sequential(nn.Linear(1, 16), nn.Tanh(), nn.Linear(16, 16), nn.Tanh(), nn.Linear(16, 1))
t = torch.linspace(0, math.pi, 40).view(-1, 1).requires_grad_()


def derivative(u: torch.Tensor) -> torch.Tensor:
    """du/dt at every point at once, as each row of u depends only on its own row of t."""
    return torch.autograd.grad(u, t, torch.ones_like(u), create_graph=True)[0]


def closure() -> torch.Tensor:
    network.zero_grad()
    u = network(t)
    slope = derivative(u)
    loss = (derivative(slope) + u).pow(2).mean() + u[0, 0] ** 2 + (slope[0, 0] - 1) ** 2
    loss.backward()
    return loss


# Adam finds the valley, and L-BFGS, which estimates the curvature, runs down it.
adam = torch.optim.Adam(network.parameters(), lr=0.01)
for step in range(150):
    loss = adam.step(closure)
    if step % 50 == 0:
        print(f"Adam, step {step}: loss {loss.item():.2e}")
torch.optim.LBFGS(network.parameters(), max_iter=30, line_search_fn="strong_wolfe").step(closure)
print(f"L-BFGS: loss {closure().item():.2e}")
print(f"largest error against sin t: {(network(t) - t.sin()).abs().max():.1e}")
