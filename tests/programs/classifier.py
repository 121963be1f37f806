"""A tabular classifier with a Dataset, a validation split, early stopping and a checkpoint."""

import copy
import io

import torch
from torch import nn, optim
from torch.utils.data import DataLoader, Dataset, random_split

torch.manual_seed(7)


class Blobs(Dataset):
    def __init__(self, count):
        self.labels = torch.randint(0, 3, (count,))
        self.points = torch.randn(3, 5)[self.labels] + torch.normal(0, 1, size=(count, 5))

    def __len__(self):
        return len(self.labels)

    def __getitem__(self, i):
        return {"x": self.points[i], "y": self.labels[i].item()}


train, valid = random_split(Blobs(300), [0.8, 0.2], generator=torch.Generator().manual_seed(42))
loader = DataLoader(train, batch_size=32, shuffle=True, drop_last=True)
model = nn.Sequential(
    nn.Linear(5, 16, bias=False),
    nn.BatchNorm1d(16),
    nn.LeakyReLU(0.1),
    nn.Dropout(0.2),
    nn.Linear(16, 3),
)
criterion = nn.CrossEntropyLoss(weight=torch.tensor([1.0, 2.0, 1.0]), label_smoothing=0.05)
optimizer = optim.AdamW(model.parameters(), lr=0.02, weight_decay=0.1)
scheduler = optim.lr_scheduler.ReduceLROnPlateau(optimizer, factor=0.5, patience=0, threshold=0.05)
best, best_state = float("inf"), None
for epoch in range(6):
    model.train()
    for batch in loader:
        optimizer.zero_grad(set_to_none=True)
        criterion(model(batch["x"]), batch["y"]).backward()
        optimizer.step()
    model.eval()
    with torch.inference_mode():
        batch = next(iter(DataLoader(valid, batch_size=len(valid))))
        scores = model(batch["x"])
        loss = criterion(scores, batch["y"])
    scheduler.step(loss)
    if loss < best:
        best, best_state = loss.item(), copy.deepcopy(model.state_dict())
    _, predicted = torch.max(scores.data, 1)
    print(
        epoch,
        f"{loss:.4f}",
        (predicted == batch["y"]).sum().item(),
        optimizer.param_groups[0]["lr"],
    )

file = io.BytesIO()
torch.save({"model": best_state, "optimizer": optimizer.state_dict(), "epoch": epoch}, file)
file.seek(0)
print(model.load_state_dict(torch.load(file, map_location="cpu", weights_only=True)["model"]))
print(torch.bincount(3 * batch["y"] + predicted, minlength=9).view(3, 3), model[1].running_var[:3])
