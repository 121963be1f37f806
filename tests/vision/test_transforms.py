import json
import pickle
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image
from support import check
from vision import cases

import tinygrad_edu as T
from tinygrad_edu import vision
from tinygrad_edu.vision import transforms
from tinygrad_edu.vision.transforms import functional as F, v2
from tinygrad_edu.vision.utils import make_grid, save_image

RECORDED = json.loads(cases.RECORD.read_text())


@pytest.mark.parametrize("case", cases.CASES)
def test_gives_what_torchvision_gave(case):
    shapes, value, following = cases.summary(T, vision, case)
    assert [shapes, following] == RECORDED[case][::2]
    # The value moves by about the typical error of a pixel, in levels out of 255.
    assert value == pytest.approx(
        RECORDED[case][1], abs=1 if case.startswith(cases.INEXACT) else 0.01
    )


@pytest.mark.parametrize("case", cases.CASES)
def test_gives_torchvisions_pixels(case, torch, torchvision):
    ours, theirs = cases.run(T, vision, case)[0], cases.run(torch, torchvision, case)[0]
    for (label, a), (expected, b) in zip(ours, theirs, strict=True):
        assert label == expected
        slack = 2 if case.startswith(cases.INEXACT) and label.startswith("uint8") else 0.002
        np.testing.assert_allclose(cases.in_levels(a), cases.in_levels(b), atol=slack, rtol=0)
    if case.startswith("v1") and not case.startswith("v1 lambda"):
        assert repr(cases.build(T, vision, case)) == repr(cases.build(torch, torchvision, case))


@pytest.mark.parametrize(
    ("text", "kind", "error", "words"),
    [
        ("Normalize([0.5], [0.5])", "rgb", TypeError, "Put ToTensor"),
        ("Normalize([0.5], [0.5])", "bytes", TypeError, "scale=True"),
        ("Normalize([0.5, 0.5], [1, 1])", "floats", RuntimeError, "has 2 values.* needs 3"),
        ("Normalize([0], [0])", "floats", ValueError, "divide by zero"),
        ("ToTensor()", "floats", TypeError, "a tensor already"),
        ("Compose([ToTensor])", "rgb", TypeError, r"Build it first: ToTensor\(\)"),
        ("Compose(ToTensor())", "rgb", TypeError, "takes a list"),
        ("Resize(8)", "array", TypeError, "needs ToPILImage"),
        ("Resize(28, 28)", "rgb", TypeError, "as one pair"),
        ("Resize((1, 2, 3))", "rgb", ValueError, "1 or 2 numbers"),
        ("Resize(0)", "floats", ValueError, "whole numbers"),
        ("Resize((7.5, 7))", "rgb", TypeError, "whole numbers"),
        ("Resize(8, max_size=8)", "rgb", ValueError, "longer side"),
        ("RandomCrop(14)", "rgb", ValueError, r"\(14, 14\) from an image of \(13, 17\)"),
        ("RandomHorizontalFlip(50)", "rgb", ValueError, r"p must be in \[0, 1\]"),
        ("RandomRotation(-5)", "rgb", ValueError, "low <= high"),
        ("RandomErasing(1)", "rgb", TypeError, "Put ToTensor"),
        ("ColorJitter(hue=0.6)", "rgb", ValueError, "hue"),
        ("Pad(1, padding_mode='wrap')", "rgb", ValueError, "padding_mode"),
        ("GaussianBlur(4)", "rgb", ValueError, "odd"),
        ("ToPILImage()", "batch", ValueError, "make_grid"),
        ("make_grid", "rgb", TypeError, "ToTensor"),
    ],
)
def test_mistakes_are_named(text, kind, error, words):
    with pytest.raises(error, match=words):
        cases.build(T, vision, f"v1 {text}")(cases.image(T, kind))


def test_results_do_not_share_memory_with_an_array():
    pixels = np.ones((2, 2, 1), np.float32)
    F.to_tensor(pixels).zero_()
    assert pixels.all()


def test_gradients_flow_through_tensor_transforms():
    steps = [transforms.Resize(5), transforms.GaussianBlur(3, 1), transforms.Normalize([1], [2])]
    x = T.rand(3, 6, 7, dtype=T.float64, requires_grad=True)
    assert T.autograd.gradcheck(T.nn.Sequential(*steps), x)


def test_v2_changes_only_the_image_of_a_sample():
    images, labels = T.rand(4, 1, 2, 3), T.arange(4)
    flipped, same = v2.Compose([v2.RandomHorizontalFlip(1), v2.ToDtype(T.float64)])(images, labels)
    check(flipped, images.numpy()[..., ::-1])
    assert same is labels
    with pytest.raises(NotImplementedError, match="2 images"):
        v2.RandomHorizontalFlip()(images, images.clone())


def test_a_v2_transform_of_your_own():
    class Shift(v2.Transform):
        def make_params(self, flat_inputs):
            return {"by": len(flat_inputs[0])}

        def transform(self, inpt, params):
            return inpt + params["by"]

    result = Shift()({"image": T.zeros(3, 1, 1), "label": 7})
    assert result["label"] == 7 and result["image"].flatten().tolist() == [3, 3, 3]


def test_transforms_can_be_pickled():
    steps = transforms.Compose([v2.CenterCrop(3), transforms.ToTensor()])
    assert pickle.loads(pickle.dumps(steps))(cases.image(T, "rgb")).shape == (3, 3, 3)


def test_saved_images_read_back(tmp_path):
    batch = (cases.image(T, "batch") * 2 - 0.5).requires_grad_()
    save_image(batch, tmp_path / "grid.png", nrow=2)
    expected = (make_grid(batch, nrow=2).clamp(0, 1) * 255).numpy()
    check(vision.io.read_image(tmp_path / "grid.png"), expected, atol=0.501)
    assert vision.io.decode_image(tmp_path / "grid.png", "GRAY").shape == (1, 32, 40)
    assert Image.open(tmp_path / "grid.png").mode == "RGB"


def test_a_mask_is_read_as_its_palette_indices(tmp_path):
    mask = cases.image(T, "palette")
    mask.save(tmp_path / "mask.png")
    check(vision.io.decode_image(vision.io.read_file(tmp_path / "mask.png"))[0], np.asarray(mask))


def test_the_runner_offers_it_as_torchvision(tmp_path):
    (tmp_path / "script.py").write_text("""
import sys
sys.modules.update(PIL=None, pooch=None)
import importlib.metadata, torch, torchvision, tinygrad_edu
import torchvision.transforms.v2.functional
import torchvision.transforms.functional as TF
from torchvision import datasets, models
from torchvision.transforms import transforms
assert transforms.ToTensor is torchvision.transforms.ToTensor
from torchvision.datasets.mnist import MNIST
assert torchvision is tinygrad_edu.vision and MNIST is datasets.MNIST
assert importlib.metadata.version("torchvision") == torchvision.__version__
assert torchvision.utils.make_grid(torch.ones(2, 1, 2, 2)).shape == (3, 6, 10)
for line in ("models.resnet18", "from torchvision.datasets import ImageNet",
             "import torchvision.ops", "TF.to_pil_image(torch.ones(2, 2))"):
    try:
        exec(line)
    except (AttributeError, ImportError) as error:
        print(error)
""")
    command = [sys.executable, "-m", "tinygrad_edu", tmp_path / "script.py"]
    *absent, no_pillow = subprocess.check_output(command, text=True).splitlines()
    for name, line in zip(["models.resnet18", "datasets.ImageNet", "ops"], absent, strict=True):
        assert line.startswith(
            f"tinygrad_edu does not have torchvision.{name}. It has the datasets"
        )
    assert "pip install Pillow" in no_pillow
