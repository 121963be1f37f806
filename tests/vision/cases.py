"""Expressions to run under both packages. Run this file to record what torchvision gives."""

import json
import random
import warnings
from pathlib import Path

import numpy as np
from PIL import Image

RECORD = Path(__file__).with_name("torchvision.json")

# Each is built from `transforms` and from `transforms.v2`, and applied to these kinds of image.
PILLOW, TENSORS = ["rgb", "grey"], ["floats", "bytes", "batch"]
ON_ANY = """
    Resize(9)
    Resize((20, 31), InterpolationMode.BICUBIC)
    Resize(20, 0, max_size=22)
    CenterCrop(8)
    CenterCrop((18, 24))
    FiveCrop(6)
    Pad(2)
    Pad((1, 3), fill=1)
    Pad([1, -2, 3, 4], padding_mode="reflect")
    Pad(3, padding_mode="edge")
    Pad(3, padding_mode="symmetric")
    Grayscale()
    RandomGrayscale(0.5)
    RandomHorizontalFlip()
    RandomVerticalFlip(0.7)
    RandomCrop(10, padding=4)
    RandomCrop((13, 9))
    RandomCrop((15, 19), pad_if_needed=True, padding_mode="edge")
    RandomResizedCrop(8)
    RandomResizedCrop((6, 9), scale=(0.9, 1), ratio=(3, 4))
    RandomRotation(30)
    RandomRotation((10, 80), InterpolationMode.BILINEAR, expand=True, fill=1)
    RandomRotation(170, center=(3, 4))
    RandomAffine(20, (0.2, 0.1), (0.8, 1.2), 10)
    RandomAffine(0, translate=(0.1, 0.1))
    RandomAffine(9, shear=(-9, 9, 5, 20), interpolation=2, fill=1, center=(2, 3))
    ColorJitter(0.4, 0.4, 0.4, 0.2)
    ColorJitter(brightness=(0.5, 0.9))
    ColorJitter(hue=0.5)
    GaussianBlur((3, 5))
    RandomInvert()
    RandomAutocontrast()
    RandomAdjustSharpness(2)
    RandomSolarize(0.5)
    RandomApply([RandomCrop(8), RandomHorizontalFlip()], 0.6)
    RandomChoice([RandomCrop(8), Pad(1), CenterCrop(3)], [1, 2, 3])
    RandomOrder([RandomCrop(8), Pad(1), RandomVerticalFlip()])
"""
OTHERS = {
    "ToTensor()": [*PILLOW, "array", "rgba", "palette", "bilevel", "real"],
    "PILToTensor()": [*PILLOW, "rgba", "palette"],
    "ToPILImage()": ["floats", "bytes", "array"],
    "ConvertImageDtype(torch.uint8)": TENSORS,
    "ConvertImageDtype(torch.float64)": TENSORS,
    "ConvertImageDtype(torch.int16)": TENSORS,
    "Normalize((0.5,), (0.25,))": ["floats", "batch"],
    "Normalize([0.1, 0.2, 0.3], [1, 2, 3], inplace=True)": ["floats", "batch"],
    "Pad(2, fill=(9, 80, 200))": ["rgb"],
    "Pad(1, padding_mode='edge')": ["palette", "rgba", "real"],
    "Grayscale(3)": [*PILLOW, "floats"],
    "RandomPerspective(0.6, 0.8)": [*PILLOW, "floats", "batch"],  # Bytes can round either way.
    "RandomErasing()": TENSORS,
    "RandomErasing(0.9, value='random')": ["floats", "batch"],
    "RandomErasing(1, value=(1, 0, 1))": TENSORS,
    "RandomPosterize(3)": [*PILLOW, "bytes"],
    "RandomEqualize()": [*PILLOW, "bytes"],
    "Compose([TrivialAugmentWide()] * 4)": PILLOW,
    "RandAugment(4)": PILLOW,
    "Compose([Resize(8), ToTensor(), Lambda(lambda x: x.flatten())])": PILLOW,
}
SHARED = dict.fromkeys(map(str.strip, ON_ANY.strip().splitlines()), PILLOW + TENSORS) | OTHERS
ONLY_V2 = {
    "ToImage()": [*PILLOW, "array", "floats"],
    "Compose([ToImage(), ToDtype(torch.float32, scale=True), ToPureTensor()])": PILLOW,
    "ToDtype(torch.float32)": ["bytes", "rgb"],
    "Compose([RandomCrop(5), ToImage()])": ["labelled"],
    "RandomPosterize(3)": ["floats"],
    "RandomEqualize()": ["floats"],
}
FUNCTIONS = {
    "F.crop(x, -2, 10, 8, 12)": PILLOW + TENSORS,
    "F.rotate(x, 90, expand=True)": PILLOW + TENSORS,
    "F.affine(x, 10, [1, 2], 1.1, 5)": PILLOW + TENSORS,
    "F.adjust_gamma(x, 0.7, 1.1)": PILLOW + TENSORS,
    "F.gaussian_blur(x, 5)": PILLOW + TENSORS,
    "F.resize(x, [7, 9], antialias=False)": TENSORS,
    "F.get_dimensions(x) + F.get_image_size(x)": PILLOW + TENSORS,
    "make_grid(x)": TENSORS,
    "make_grid(x[:, :1], 2, 1, pad_value=0.5)": ["batch"],
    "make_grid(list(x * 3), 2, 0, normalize=True, scale_each=True)": ["batch"],
    "make_grid(x, normalize=True, value_range=(0.2, 0.6))": ["batch", "floats"],
    "make_grid(x[0])": ["floats"],
    "datasets.FakeData(5, (3, 6, 7), transform=ToTensor())[3]": ["rgb"],
}
CASES = {
    **{f"v1 {text}": kinds for text, kinds in SHARED.items()},
    **{f"v2 {text}": kinds for text, kinds in SHARED.items()},
    **{f"v2 {text} ": kinds for text, kinds in ONLY_V2.items()},
    **{f"v1 lambda x: {text}": kinds for text, kinds in FUNCTIONS.items()},
}

# On tensors of bytes, these round differently here.
INEXACT = ("v2 Resize(9", "v2 Resize((", "v2 RandomResizedCrop", "v1 RandomAuto", "v2 RandomAuto")


def image(torch, kind):
    pixels = np.random.RandomState(0).randint(10, 240, (3, 13, 17, 3)).astype(np.uint8)
    batch, rgb = torch.tensor(pixels).permute(0, 3, 1, 2).contiguous(), Image.fromarray(pixels[0])
    modes = {"rgb": "RGB", "grey": "L", "rgba": "RGBA", "palette": "P", "bilevel": "1", "real": "F"}
    if kind in modes:
        return rgb.convert(modes[kind])
    others = {"array": pixels[0], "labelled": (rgb, {"label": 3})}
    return (others | {"bytes": batch[0], "floats": batch[0] / 255, "batch": batch / 255})[kind]


def build(torch, vision, case):
    version, text = case.split(" ", 1)
    module = vision.transforms.v2 if version == "v2" else vision.transforms
    names = {"torch": torch, "F": vision.transforms.functional, "datasets": vision.datasets}
    names |= {
        "make_grid": vision.utils.make_grid,
        "InterpolationMode": names["F"].InterpolationMode,
    }
    with warnings.catch_warnings(action="ignore"):  # torchvision has deprecated v2.ToTensor.
        return eval(text, vars(module) | names)


def arrays(result):
    """A label and an array for each image or number in the result."""
    if isinstance(result, (tuple, list, dict)):
        parts = result.values() if isinstance(result, dict) else result
        return [pair for part in parts for pair in arrays(part)]
    values = np.asarray(result.numpy() if hasattr(result, "numpy") else result)
    kind = result.mode if isinstance(result, Image.Image) else values.dtype
    return [(f"{kind} {values.shape}", values)]


def run(torch, vision, case):
    """Every array that the case gives on several tries, and then the next random number."""
    step = build(torch, vision, case)
    torch.manual_seed(1)
    random.seed(1)
    results = [step(image(torch, kind)) for kind in CASES[case] for _ in range(6)]
    return arrays(results), torch.rand(1).item()


def summary(torch, vision, case):
    """Little enough to keep: a checksum of the shapes, a weighted mean, and the next number."""
    results, following = run(torch, vision, case)
    values = np.concatenate([in_levels(array).ravel() for _, array in results])
    weights = np.random.RandomState(0).standard_normal(len(values))
    shapes = sum(i * byte for i, byte in enumerate(str([label for label, _ in results]).encode()))
    return [shapes, round(values @ weights / len(values) ** 0.5, 3), round(following, 7)]


def in_levels(array):
    """Values on the scale of bytes."""
    return array * (255.0 if array.dtype.kind == "f" and abs(array).max() < 20 else 1.0)


if __name__ == "__main__":
    import torch
    import torchvision
    import torchvision.transforms.v2

    facts = {"source": f"torchvision {torchvision.__version__}, recorded by cases.py"}
    facts |= {case: summary(torch, torchvision, case) for case in CASES}
    lines = (f"{json.dumps(case)}: {json.dumps(fact)}" for case, fact in facts.items())
    RECORD.write_text("{\n" + ",\n".join(lines) + "\n}\n")
