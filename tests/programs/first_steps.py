"""A first lecture: tensors, autograd, and regression three ways."""

import numpy as np
import torch
import torch.nn as nn
from torch.autograd import Variable

torch.manual_seed(1)
print(int(torch.__version__.split(".")[0]) >= 2)
device = torch.device(
    "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"
)
print(device, torch.FloatTensor([[1, 2], [3, 4]]), torch.LongTensor([1, 2]).float().mean())
m = torch.arange(12).reshape(3, 4)
print(m.shape, m.size(1), m[:, 1], m.T.stride(), m.max(dim=1), m.sum(axis=0), m % 5, m // 5)
print(torch.from_numpy(np.eye(2)), torch.cat([m, m], dim=1).dtype, m.float().std(), m.topk(2))

x = Variable(torch.ones(2, 2), requires_grad=True)
y = x + 2
out = (y * y * 3).mean()
print(y, out)
out.backward()
print(x.grad)

t = torch.linspace(-np.pi, np.pi, 200, device=device)
target = torch.sin(t)
w = torch.randn(4, requires_grad=True)
powers = t.unsqueeze(-1).pow(torch.tensor([0, 1, 2, 3]))
for step in range(301):
    loss = (powers @ w - target).pow(2).sum()
    loss.backward()
    w.data -= 1e-5 * w.grad.data
    w.grad.data.zero_()
    if step % 100 == 0:
        print(f"{step}: {loss:.2f}")

model = nn.Sequential(nn.Linear(4, 1), nn.Flatten(0, 1)).to(device)
optimizer = torch.optim.RMSprop(model.parameters(), lr=1e-2)
for _ in range(50):
    loss = nn.MSELoss(reduction="sum")(model(powers), target)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
torch.set_printoptions(precision=3, sci_mode=False)
print(model, list(model.parameters()), optimizer, sep="\n")
print(torch.linalg.lstsq(powers, target[:, None]).solution[1::2, 0])
