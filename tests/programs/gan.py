"""A GAN with a gradient penalty learns a ring of points."""

import math

import torch
import torch.nn as nn
from torch import autograd

torch.manual_seed(9)
Tensor = torch.cuda.FloatTensor if torch.cuda.is_available() else torch.FloatTensor


def initialise(module):
    if module.__class__.__name__.find("Linear") != -1:
        nn.init.xavier_uniform_(module.weight.data, gain=nn.init.calculate_gain("tanh"))
        module.bias.data.fill_(0.01)


G = nn.Sequential(nn.Linear(3, 16), nn.LayerNorm(16), nn.SiLU(), nn.Linear(16, 2)).apply(initialise)
D = nn.Sequential(nn.Linear(2, 16), nn.Softplus(), nn.Linear(16, 1), nn.Sigmoid()).apply(initialise)
optimizer_G, optimizer_D = (
    torch.optim.Adam(net.parameters(), 5e-3, betas=(0.5, 0.999)) for net in (G, D)
)
criterion = nn.BCELoss()
for step in range(41):
    angle = 2 * math.pi * torch.rand(32)
    real, fake = torch.stack((angle.cos(), angle.sin()), 1), G(Tensor(32, 3).normal_())
    label = torch.full((32,), 1.0, dtype=torch.float)

    D.zero_grad()
    criterion(D(real).view(-1), label).backward()
    loss_D = criterion(D(fake.detach()).view(-1), label.fill_(0))
    between = torch.lerp(real, fake.detach(), torch.rand(32, 1)).requires_grad_(True)
    slope = autograd.grad(
        D(between), between, torch.ones(32, 1), create_graph=True, only_inputs=True
    )[0]
    penalty = ((slope.norm(2, dim=1) - 1) ** 2).mean()
    (loss_D + 0.1 * penalty).backward()
    optimizer_D.step()
    for parameter in D.parameters():
        parameter.data.clamp_(-1, 1)

    G.zero_grad()
    loss_G = criterion(D(fake).view(-1), label.fill_(1))
    loss_G.backward()
    optimizer_G.step()
    if step % 10 == 0:
        print(
            f"{loss_D.item():.4f} {loss_G.item():.4f} {penalty:.4f}",
            fake.mean(0).cpu().detach().numpy().round(2).tolist(),
        )
