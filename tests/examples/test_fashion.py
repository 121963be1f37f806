"""The Fashion-MNIST example, on a small part of the real data."""

import gzip
import importlib.util
import re
import subprocess
import sys
from pathlib import Path

import pytest

DEBIAN = Path("/usr/share/datasets/fashion-mnist")
EXAMPLE = Path(__file__).resolve().parents[2] / "examples" / "fashion.py"

pytestmark = pytest.mark.skipif(not DEBIAN.exists(), reason="needs Debian's dataset-fashion-mnist")

# Where there is PyTorch but no torchvision, this loads the data for it.
STAND_IN = """
import types, torch

class FashionMNIST(torch.utils.data.TensorDataset):
    classes = list("0123456789")

    def __init__(self, root, train, transform, download):
        def read(name, start):
            path = f"{root}/FashionMNIST/raw/{'train' if train else 't10k'}-{name}-ubyte"
            return torch.frombuffer(bytearray(open(path, "rb").read()[start:]), dtype=torch.uint8)

        self.data = read("images-idx3", 16).view(-1, 28, 28)
        self.targets = read("labels-idx1", 8).long()
        super().__init__(transform(self.data[:, None]), self.targets)

datasets = types.SimpleNamespace(FashionMNIST=FashionMNIST)
transforms = types.SimpleNamespace(
    ToTensor=lambda: lambda x: x / 255,
    Normalize=lambda mean, std: lambda x: (x - mean[0]) / std[0],
    Compose=lambda steps: lambda x: steps[1](steps[0](x)),
)
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Holds a root with the first 1,280 images of each split."""
    raw = tmp_path_factory.mktemp("fashion") / "data" / "FashionMNIST" / "raw"
    raw.mkdir(parents=True)
    for packed in DEBIAN.glob("*.gz"):
        header, each = (16, 784) if "images" in packed.name else (8, 1)
        with gzip.open(packed) as file:
            content = file.read(header + 1280 * each)
        (raw / packed.stem).write_bytes(content[:4] + (1280).to_bytes(4, "big") + content[8:])
    assert len(list(raw.iterdir())) == 4  # So that nothing is downloaded.
    return raw.parents[2]


def run(script, folder):
    """The first loss, the mean loss, the test loss and the test accuracy."""
    text = subprocess.check_output([sys.executable, script], cwd=folder, text=True, timeout=300)
    return [float(number) for number in re.findall(r"\d\.\d{4}", text)]


@pytest.fixture(scope="module")
def ours(folder):
    return run(EXAMPLE, folder)


def test_learns_and_plots(ours, folder):
    assert ours[0] > 2 and ours[-1] > 0.6
    for name in ("curve", "mistakes"):
        assert (folder / "plots" / f"fashion-{name}.png").stat().st_size > 10_000


def test_pytorch_gives_the_same(ours, folder, torch):
    source = EXAMPLE.read_text().replace("tinygrad_edu.vision", "torchvision")
    (folder / "on_pytorch.py").write_text(source.replace("tinygrad_edu", "torch"))
    if not importlib.util.find_spec("torchvision"):
        (folder / "torchvision.py").write_text(STAND_IN)
    assert ours == pytest.approx(run("on_pytorch.py", folder), abs=0.005)
