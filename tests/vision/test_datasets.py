import gzip
import hashlib
import io
import os
import pickle
import shutil
import tarfile
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from support import assert_same

import tinygrad_edu as T
from tinygrad_edu.vision import datasets, transforms
from tinygrad_edu.vision.transforms import v2

DEBIAN = Path("/usr/share/datasets/fashion-mnist")
PIXELS = np.random.RandomState(0).randint(0, 256, (6, 3072)).astype(np.uint8)
DIGITS, LABELS = PIXELS[:, :784].reshape(6, 28, 28), np.arange(6, dtype=np.uint8)


def md5(content):
    return hashlib.md5(content).hexdigest()


def files_in(folder):
    return sorted(path.name for path in folder.rglob("*") if not path.is_dir())


def idx(array):
    return bytes([0, 0, 8, array.ndim]) + np.array(array.shape, ">u4").tobytes() + array.tobytes()


@pytest.fixture
def mnist(server, monkeypatch, tmp_path):
    """The server has a small MNIST. Returns the folder that it will be put in."""
    names = [name for name, _ in datasets.MNIST.resources]
    for name, array in zip(names, [DIGITS, LABELS, DIGITS[:2], LABELS[:2]], strict=True):
        server.files[f"/{name}"] = gzip.compress(idx(array))
    resources = [(name, md5(server.files[f"/{name}"])) for name in names]
    monkeypatch.setattr(datasets.MNIST, "resources", resources)
    return tmp_path / "MNIST" / "raw"


def test_downloads_once_from_the_mirror_that_works(mnist, server, tmp_path, capsys):
    data = datasets.MNIST(tmp_path, download=True)
    assert "100%" in capsys.readouterr().err and len(files_in(mnist)) == 8
    assert (data.data.dtype, data.targets.dtype) == (T.uint8, T.int64)
    image, label = data[T.tensor(4)]
    assert (image.mode, label, type(label)) == ("L", 4, int) and np.array_equal(image, DIGITS[4])
    with pytest.raises(TypeError, match="Subset"):
        data[:2]
    server.asked.clear()
    assert len(list(datasets.MNIST(str(tmp_path), train=False, download=True))) == 2
    assert not server.asked


@pytest.mark.parametrize("fault", ["hangs up", "wrong file", "ctrl-c"])
def test_a_failed_download_leaves_nothing(fault, mnist, server, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        if fault == "hangs up":
            patch.setattr(server, "hangs_up", True)
        elif fault == "wrong file":
            patch.setattr(server, "files", dict.fromkeys(server.files, b"<html>Sign in</html>"))
        else:
            patch.setattr("tqdm.tqdm.update", interrupt)
        with pytest.raises(KeyboardInterrupt if fault == "ctrl-c" else RuntimeError):
            datasets.MNIST(tmp_path, download=True)
    assert files_in(tmp_path) == []
    assert len(datasets.MNIST(tmp_path, download=True)) == 6


def test_download_url(server, tmp_path):
    server.files["/notes.txt"] = b"hello"
    for checksum in (None, md5(b"hello")):
        datasets.utils.download_url(f"{server.url}/notes.txt", tmp_path / "new", md5=checksum)
    assert (tmp_path / "new/notes.txt").read_bytes() == b"hello" and len(server.asked) == 1


def interrupt(*args):
    raise KeyboardInterrupt


def test_a_half_file_from_elsewhere_is_named_and_then_replaced(mnist, server, tmp_path):
    mnist.mkdir(parents=True)
    for path, content in server.files.items():
        (mnist / path[1:]).write_bytes(content[:-20] if "train-images" in path else content)
    with pytest.raises(RuntimeError, match=r"train-images-idx3-ubyte\.gz is cut short"):
        datasets.MNIST(tmp_path)
    assert len(datasets.MNIST(tmp_path, download=True)) == 6
    assert all("train-images" in path for path in server.asked)


@pytest.mark.parametrize("content", [b"", idx(DIGITS)[:-1], idx(LABELS), idx(DIGITS[:5])])
def test_bad_mnist_files_are_named(content, mnist, tmp_path):
    with pytest.raises(RuntimeError, match="download=True"):
        datasets.MNIST(tmp_path)
    datasets.MNIST(tmp_path, download=True)
    (mnist / "train-images-idx3-ubyte").write_bytes(content)
    with pytest.raises(RuntimeError, match=r"cut short|5 images but 6 labels"):
        datasets.MNIST(tmp_path)


@pytest.mark.parametrize("first", [transforms.ToTensor(), v2.ToImage()])
def test_skipping_pillow_changes_nothing(first, mnist, cifar, tmp_path):
    for kind in (datasets.MNIST, datasets.CIFAR10):
        data = kind(tmp_path, download=True)
        expected = first(data[1][0])
        data.transform = transforms.Compose([first, lambda x: x.add_(1)])
        for _ in range(2):  # The dataset's own pixels are not written to.
            assert_same(data[1][0], expected + 1)


def test_programs_can_keep_a_part_of_the_data(mnist, tmp_path):
    data = datasets.MNIST(tmp_path, True, transforms.ToTensor(), lambda y: -y, download=True)
    keep = data.targets > 3
    data.data, data.targets = data.data[keep], data.targets[keep].tolist()
    [(images, labels)] = T.utils.data.DataLoader(data, 8)
    assert images.shape == (2, 1, 28, 28) and labels.tolist() == [-4, -5]
    with pytest.warns(UserWarning, match="now called data"):
        assert data.train_data is data.data


@pytest.mark.skipif(not DEBIAN.exists(), reason="needs Debian's dataset-fashion-mnist")
def test_reads_the_real_fashion_mnist_in_place(server, tmp_path):
    shutil.copytree(DEBIAN, tmp_path / "FashionMNIST" / "raw")
    train, test = (
        datasets.FashionMNIST(tmp_path, download=True),
        datasets.FashionMNIST(tmp_path, False),
    )
    assert not server.asked
    assert train.data.shape == (60000, 28, 28) and test.data.shape == (10000, 28, 28)
    assert train.targets.bincount().tolist() == [6000] * 10
    assert train.classes[train[0][1]] == "Ankle boot"
    assert train.data.numpy().mean() / 255 == pytest.approx(0.286, abs=1e-4)


def python2_batch(pixels, labels):
    """A pickle in the form that Python 2 and an old NumPy wrote, with arrays as text."""
    dtype = b"cnumpy\ndtype\nU\x02u1K\x00K\x01\x87R(K\x03U\x01|NNNJ\xff\xff\xff\xffJ\xff\xff\xff\xffK\x00tb"  # noqa: E501
    empty = b"cnumpy.core.multiarray\n_reconstruct\ncnumpy\nndarray\nK\x00\x85U\x01b\x87R"
    shape = b"K" + bytes([len(pixels)]) + b"M\x00\x0c\x86"
    values = b"T" + pixels.size.to_bytes(4, "little") + pixels.tobytes()
    array = empty + b"(K\x01" + shape + dtype + b"\x89" + values + b"tb"
    numbers = b"".join(b"K" + bytes([label]) for label in labels)
    return b"\x80\x02}(U\x04data" + array + b"U\x06labels](" + numbers + b"eu."


@pytest.fixture
def cifar(server, monkeypatch):
    """The server has a small CIFAR-10. Returns a function that changes its test batch."""

    def publish(test_batch):
        kind, archive = datasets.CIFAR10, io.BytesIO()
        files = {f"data_batch_{i}": python2_batch(PIXELS[i : i + 2], [i, 0]) for i in (1, 2)}
        monkeypatch.setattr(kind, "train_list", [[name, md5(files[name])] for name in files])
        files["test_batch"] = test_batch
        files["batches.meta"] = pickle.dumps({"label_names": ["cat", "dog", "frog"]}, 2)
        with tarfile.open(fileobj=archive, mode="w:gz") as tar:
            link = tarfile.TarInfo(kind.base_folder)
            link.type, link.linkname = tarfile.SYMTYPE, ".."
            tar.addfile(link)
            for name, content in {**files, "../../stray": b"x"}.items():
                member = tarfile.TarInfo(f"{kind.base_folder}/{name}")
                member.size = len(content)
                tar.addfile(member, io.BytesIO(content))
        server.files[f"/{kind.filename}"] = archive.getvalue()
        monkeypatch.setattr(kind, "tgz_md5", md5(archive.getvalue()))
        monkeypatch.setattr(kind, "test_list", [["test_batch", md5(test_batch)]])
        monkeypatch.setattr(kind, "meta", kind.meta | {"md5": md5(files["batches.meta"])})

    publish(pickle.dumps({"data": np.asfortranarray(PIXELS), "fine_labels": [2] * 6}, 4))
    return publish


@pytest.mark.filterwarnings("ignore:.*(align|numpy.core)")
def test_the_old_pickle_is_one_that_numpy_reads():
    batch = pickle.loads(python2_batch(PIXELS, range(6)), encoding="latin1")
    assert np.array_equal(batch["data"], PIXELS) and batch["labels"] == list(range(6))


def test_cifar_unpacks_only_its_own_files(cifar, server, tmp_path):
    root = tmp_path / "root"
    train, test = (datasets.CIFAR10(root, train, download=True) for train in (True, False))
    assert len(server.asked) == 1 and os.listdir(tmp_path) == ["root"]
    assert (
        len(files_in(root / train.base_folder)) == 4 and not (root / train.base_folder).is_symlink()
    )
    assert train.targets == [1, 0, 2, 0] and train.class_to_idx == {"cat": 0, "dog": 1, "frog": 2}
    assert np.array_equal(train[0][0], PIXELS[1].reshape(3, 32, 32).transpose(1, 2, 0))
    assert np.array_equal(test.data[1], train.data[0]) and test[0][1] == 2


def test_damaged_cifar_is_mended_from_the_archive_in_place(cifar, server, tmp_path):
    data = datasets.CIFAR10(tmp_path, download=True)
    (tmp_path / data.base_folder / "data_batch_2").write_bytes(b"")
    with pytest.raises(RuntimeError, match="data_batch_2 has the wrong checksum"):
        datasets.CIFAR10(tmp_path)
    assert np.array_equal(datasets.CIFAR10(tmp_path, download=True).data, data.data)
    assert len(server.asked) == 1


def test_cifar_runs_no_code_even_with_the_right_checksum(cifar, tmp_path):
    class MakesFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    for content in (MakesFolder(), np.array([None])):
        cifar(pickle.dumps({"data": content}, 4))
        with pytest.raises(pickle.UnpicklingError, match="A CIFAR file holds"):
            datasets.CIFAR10(tmp_path, train=False, download=True)
    assert not (tmp_path / "ran").exists()


@pytest.fixture
def photos(tmp_path):
    modes = {"dog/b.JPG": "CMYK", "dog/a.png": "RGBA", "dog/more/0.bmp": "L", "café/1.png": "P"}
    for name, mode in modes.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        Image.fromarray(PIXELS[0].reshape(32, 32, 3)).convert(mode).save(tmp_path / name)
    for clutter in (".DS_Store", "dog/Thumbs.db"):
        (tmp_path / clutter).write_bytes(b"x")
    return tmp_path


def test_image_folder(photos):
    data = datasets.ImageFolder(photos, transforms.ToTensor())
    assert data.classes == ["café", "dog"] and data.targets == [0, 1, 1, 1]
    assert [Path(path).name for path, _ in data.imgs] == ["1.png", "a.png", "b.JPG", "0.bmp"]
    assert {image.shape for image, _ in data} == {(3, 32, 32)}
    assert datasets.DatasetFolder(photos, os.path.getsize, ".db", allow_empty=True)[0] == (1, 1)


@pytest.mark.parametrize("ending", ["png", "jpg", "bmp", "tif", "webp", "ppm"])
@pytest.mark.filterwarnings("ignore:(Corrupt EXIF|Truncated File)")
def test_an_image_that_is_cut_anywhere_is_named(ending, tmp_path):
    path = tmp_path / f"cut.{ending}"
    noise = np.random.RandomState(0).randint(0, 256, (200, 200, 3), np.uint8)
    Image.fromarray(noise).save(path)
    whole = path.read_bytes()
    inside_a_chunks_name = [whole.rindex(b"IDAT") + 1] if ending == "png" else []
    for length in [0, 4, 10, 37, len(whole) // 2, *inside_a_chunks_name]:
        path.write_bytes(whole[:length])
        with pytest.raises(OSError, match=rf"cut\.{ending} as an image"):
            datasets.folder.pil_loader(path)


@pytest.mark.parametrize("ending", ["png", "tif", "pgm"])
def test_a_16_bit_image_is_not_turned_white(ending, tmp_path):
    (tmp_path / "scans").mkdir()
    levels = DIGITS[0].astype(np.uint16) * 257
    Image.fromarray(levels).save(tmp_path / f"scans/1.{ending}")
    with pytest.raises(NotImplementedError, match=rf"1\.{ending} has more than 8 bits"):
        datasets.ImageFolder(tmp_path)[0]
    image, _ = datasets.ImageFolder(tmp_path, loader=T.vision.io.decode_image)[0]
    assert image.tolist() == [levels.tolist()]


def test_download_url_needs_a_name(server, tmp_path):
    with pytest.raises(ValueError, match="Pass filename"):
        datasets.utils.download_url(f"{server.url}/", tmp_path)


def test_image_folder_names_what_is_wrong(photos):
    with pytest.raises(FileNotFoundError, match="Each class needs one"):
        datasets.ImageFolder(photos / "café")
    with pytest.raises(TypeError, match="Compose"):
        datasets.ImageFolder(photos, [transforms.ToTensor()])
    (photos / "dog/a.png").write_bytes((photos / "dog/a.png").read_bytes()[:900])
    with pytest.raises(OSError, match=r"a\.png as an image .* damaged"):
        datasets.ImageFolder(photos)[1]
    (photos / "café/._1.png").write_bytes(b"\0\5\26\7")
    with pytest.raises(OSError, match="macOS"):
        datasets.ImageFolder(photos)[0]
    (photos / ".ipynb_checkpoints").mkdir()
    with pytest.raises(FileNotFoundError, match=r"even a hidden one.*\.ipynb_checkpoints"):
        datasets.ImageFolder(photos)


def test_addresses_and_checksums_are_torchvisions(torchvision):
    facts = {"MNIST FashionMNIST KMNIST": "mirrors resources classes"}
    facts["CIFAR10 CIFAR100"] = "base_folder url filename tgz_md5 train_list test_list meta"
    for kinds, names in facts.items():
        for kind in kinds.split():
            ours, theirs = getattr(datasets, kind), getattr(torchvision.datasets, kind)
            assert all(getattr(ours, name) == getattr(theirs, name) for name in names.split())


@pytest.mark.filterwarnings("ignore:.*(align|numpy.core)")
@pytest.mark.parametrize("kind", ["MNIST", "CIFAR10", "ImageFolder"])
def test_torchvision_reads_the_same_root(kind, request, torchvision, tmp_path, monkeypatch):
    request.getfixturevalue({"MNIST": "mnist", "CIFAR10": "cifar", "ImageFolder": "photos"}[kind])
    options = {} if kind == "ImageFolder" else {"download": True}
    steps = [m.Compose([m.ToTensor()]) for m in (transforms, torchvision.transforms)]
    ours = getattr(datasets, kind)(tmp_path, transform=steps[0], target_transform=abs, **options)
    for name in ("train_list", "test_list", "meta") if kind == "CIFAR10" else ():
        monkeypatch.setattr(torchvision.datasets.CIFAR10, name, getattr(ours, name))
    theirs = getattr(torchvision.datasets, kind)(tmp_path, transform=steps[1], target_transform=abs)
    assert repr(ours) == repr(theirs) and ours.class_to_idx == theirs.class_to_idx
    assert_same(list(ours), list(theirs))
