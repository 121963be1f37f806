"""A convolutional network that tells horizontal strokes from vertical and diagonal ones."""

import torch
import torch.nn as nn
import torch.nn.functional as F
import torch.utils.data as Data
from torch.optim.lr_scheduler import StepLR

torch.manual_seed(3)
torch.backends.cudnn.deterministic = True
labels = torch.randint(3, (192,))
images = 0.3 * torch.rand(192, 1, 14, 14)
for image, label, at in zip(images, labels, torch.randint(2, 12, (192,)), strict=True):
    if label == 2:
        image[0] += torch.eye(14).roll(at.item(), 1)
    else:
        (image[0] if label else image[0].T)[at] += 1


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv1 = nn.Conv2d(1, 6, kernel_size=3, padding=1, bias=False)
        self.norm = nn.BatchNorm2d(6)
        self.conv2 = nn.Conv2d(6, 8, 3, stride=2)
        self.drop = nn.Dropout2d(0.1)
        self.pool = nn.AdaptiveAvgPool2d((2, 2))
        self.fc = nn.Linear(32, 3)
        nn.init.kaiming_normal_(self.conv2.weight, mode="fan_out", nonlinearity="relu")

    def forward(self, x):
        x = F.max_pool2d(F.relu(self.norm(self.conv1(x)), inplace=True), 2)
        x = self.pool(self.drop(F.relu(self.conv2(x))))
        return F.log_softmax(self.fc(x.view(x.size(0), -1)), dim=1)


net = Net()
print(net, sum(p.numel() for p in net.parameters() if p.requires_grad))
net.conv2.register_forward_hook(lambda module, inputs, output: shapes.add(output.shape))
shapes = set()
loader = Data.DataLoader(Data.TensorDataset(images, labels), batch_size=40, shuffle=True)
optimizer = torch.optim.Adadelta(net.parameters(), lr=1.0)
scheduler = StepLR(optimizer, step_size=1, gamma=0.7)
for epoch in range(4):
    correct = 0
    for data, target in loader:
        optimizer.zero_grad()
        output = net(data)
        loss = F.nll_loss(output, target)
        loss.backward()
        optimizer.step()
        guess = output.argmax(dim=1, keepdim=True)
        correct += guess.eq(target.view_as(guess)).sum().item()
    scheduler.step()
    print(epoch, loss, correct, scheduler.get_last_lr())
print(sorted(shapes))
