"""A small convolutional network learns to tell ten kinds of clothing apart.

The data is Fashion-MNIST, by Han Xiao, Kashif Rasul and Roland Vollgraf of Zalando Research. To run
this on PyTorch, write `torch` for `tinygrad_edu` and `torchvision` for `tinygrad_edu.vision`.
"""

import argparse
import sys
from pathlib import Path

import tinygrad_edu as torch
from tinygrad_edu import nn
from tinygrad_edu.utils.data import DataLoader
from tinygrad_edu.vision import datasets, transforms

try:
    from matplotlib.figure import Figure
except ImportError:
    sys.exit(
        'This example needs matplotlib. Run `pip install -e ".[examples,vision]"` in your clone.'
    )

MEAN, STD = 0.286, 0.353  # Of the training images' pixels.
BATCH_SIZE, PEAK_RATE = 128, 0.01
REPORT_EVERY = 100  # Steps.


def block(channels_in, channels_out):
    """Find patterns and halve the image. Pooling first leaves the rest a quarter of the work."""
    return nn.Sequential(
        nn.Conv2d(channels_in, channels_out, 3, padding=1, bias=False),
        nn.MaxPool2d(2),
        nn.BatchNorm2d(channels_out),
        nn.ReLU(),
    )


def network():
    return nn.Sequential(
        block(1, 8),  # 8 by 14 by 14
        block(8, 24),  # 24 by 7 by 7
        nn.Flatten(),
        nn.Linear(24 * 7 * 7, 128, bias=False),
        nn.BatchNorm1d(128),
        nn.ReLU(),
        nn.Linear(128, 10),
    )


def train(model, data, epochs):
    """Returns the loss at each step."""
    loader = DataLoader(data, BATCH_SIZE, shuffle=True, drop_last=True)
    steps, losses = epochs * len(loader), []
    optimizer = torch.optim.Adam(model.parameters())
    # The rate rises and then falls to nearly nothing, which gets the most out of a short run.
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, PEAK_RATE, total_steps=steps)
    model.train()
    for _ in range(epochs):
        for images, labels in loader:
            loss = nn.functional.cross_entropy(model(images), labels)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            schedule.step()
            losses.append(loss.item())
            if len(losses) % REPORT_EVERY == 0 or len(losses) in (1, steps):
                recent = losses[-REPORT_EVERY:]
                print(f"step {len(losses):4} of {steps}: loss {sum(recent) / len(recent):.4f}")
    return losses


@torch.no_grad()
def predict(model, data):
    """The probability of each class, for each image."""
    model.eval()
    return torch.cat([model(images).softmax(1) for images, _ in DataLoader(data, BATCH_SIZE)])


def plot_curve(losses, test_loss, accuracy):
    figure = Figure((7, 3.5), layout="constrained")
    axes = figure.subplots()
    axes.plot(losses, linewidth=0.7, label="each training batch")
    axes.axhline(test_loss, color="C1", linestyle="--", label="the test set, after training")
    axes.set(title=f"Test accuracy {accuracy:.1%}", xlabel="step", ylabel="cross-entropy")
    axes.set_ylim(bottom=0)
    axes.legend()
    return figure


def plot_mistakes(data, probabilities):
    """Which classes are taken for which, and the wrong answers that the network was surest of."""
    confidence, guesses = probabilities.max(1)
    wrong = (guesses != data.targets).nonzero().flatten()
    figure = Figure((12, 5), layout="constrained")
    left, right = figure.subfigures(1, 2, width_ratios=(5, 7))

    counts = torch.bincount(data.targets[wrong] * 10 + guesses[wrong], minlength=100).view(10, 10)
    axes = left.subplots()
    axes.imshow(counts, cmap="Reds", vmax=1.5 * counts.max().item() + 1)
    for row, column in counts.nonzero().tolist():
        axes.text(column, row, counts[row, column].item(), ha="center", va="center", size=8)
    axes.set_xticks(range(10), data.classes, rotation=45, ha="right")
    axes.set_yticks(range(10), data.classes)
    axes.set(xlabel="guess", ylabel="label")
    left.suptitle(f"The {len(wrong)} mistakes")

    cells = right.subplots(3, 6, subplot_kw={"xticks": [], "yticks": [], "frame_on": False})
    surest = wrong[confidence[wrong].argsort(descending=True)]
    for axes, i in zip(cells.flat, surest.tolist(), strict=False):
        axes.imshow(data.data[i], cmap="gray_r")
        label, guess = data.classes[data.targets[i]], data.classes[guesses[i]]
        axes.set_title(f"label: {label}\nguess: {guess}", size=8)
    right.suptitle("Those that it was surest of")
    return figure


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", default="data", help="the dataset's root (default: ./data)")
    parser.add_argument("--plots", type=Path, default="plots", help="default: ./plots")
    parser.add_argument("--epochs", type=int, default=2, help="default: 2")
    parser.add_argument("--seed", type=int, default=0, help="default: 0")
    options = parser.parse_args()
    if options.epochs < 1:
        parser.error("--epochs must be 1 or more")

    prepare = transforms.Compose([transforms.ToTensor(), transforms.Normalize([MEAN], [STD])])
    try:
        options.plots.mkdir(parents=True, exist_ok=True)
        train_data, test_data = (
            datasets.FashionMNIST(options.data, train, prepare, download=True)
            for train in (True, False)
        )
    except (ImportError, OSError, RuntimeError) as error:
        sys.exit(str(error))

    torch.manual_seed(options.seed)
    model = network()
    losses = train(model, train_data, options.epochs)

    probabilities = predict(model, test_data)
    test_loss = nn.functional.nll_loss(probabilities.log(), test_data.targets).item()
    accuracy = (probabilities.argmax(1) == test_data.targets).float().mean().item()
    print(f"{len(test_data)} test images: loss {test_loss:.4f}, accuracy {accuracy:.4f}")

    plot_curve(losses, test_loss, accuracy).savefig(options.plots / "fashion-curve.png")
    plot_mistakes(test_data, probabilities).savefig(options.plots / "fashion-mistakes.png")
    print(f"The plots are in {options.plots}")


if __name__ == "__main__":
    main()
