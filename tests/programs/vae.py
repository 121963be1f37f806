"""A convolutional variational autoencoder on pictures of discs."""

import torch
from torch import distributions, nn
from torch.nn import functional as F

torch.manual_seed(2)
ys, xs = torch.meshgrid(torch.arange(8.0), torch.arange(8.0), indexing="ij")
centres = torch.empty(64, 2, 1, 1).uniform_(2, 6)
images = ((torch.stack([ys, xs]) - centres).norm(dim=1, keepdim=True) < 2).float()

encoder = nn.Sequential(nn.Conv2d(1, 4, 3, 2, 1), nn.GELU(), nn.Flatten(), nn.Linear(64, 4))
decoder = nn.Sequential(
    nn.Linear(2, 16),
    nn.ELU(),
    nn.Unflatten(1, (4, 2, 2)),
    nn.Upsample(scale_factor=2, mode="bilinear"),
    nn.ConvTranspose2d(4, 1, 3, stride=2, padding=1, output_padding=1),
    nn.Sigmoid(),
)
print(decoder)
optimizer = torch.optim.Adam([*encoder.parameters(), *decoder.parameters()], lr=1e-2)
schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, T_max=40)
for step in range(40):
    mu, logvar = encoder(images).chunk(2, dim=-1)
    posterior = distributions.Normal(mu, torch.exp(0.5 * logvar))
    z = posterior.rsample() if step % 2 else mu + torch.randn_like(mu) * posterior.scale
    error = F.binary_cross_entropy(decoder(z), images, reduction="sum") / len(images)
    kl = distributions.kl_divergence(posterior, distributions.Normal(0.0, 1.0)).sum(1).mean()
    optimizer.zero_grad()
    (error + kl).backward()
    optimizer.step()
    schedule.step()
    if step % 13 == 0:
        by_hand = -0.5 * torch.sum(1 + logvar - mu.pow(2) - logvar.exp()) / len(images)
        print(f"{error:.3f} {kl:.3f} {by_hand:.3f}")
torch.set_printoptions(precision=2, sci_mode=False)
with torch.no_grad():
    print(decoder(torch.randn(1, 2)).squeeze())
