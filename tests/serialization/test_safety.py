"""A bad file gets a quick, clear error and runs nothing. A failed save harms nothing."""

import collections
import io
import os
import pickle
import random
import struct
import subprocess
import sys
import zipfile

import numpy as np
import pytest

import tinygrad_edu as T
from tinygrad_edu.serialization import CheckpointError


def archive(program, data=bytes(16), compression=zipfile.ZIP_STORED):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", compression) as contents:
        contents.writestr("a/data.pkl", program)
        contents.writestr("a/data/0", data)
    return io.BytesIO(file.getvalue())


def pushed(value):
    return pickle.dumps(value, 2)[2:-1]


def tensor_program(count=4, offset=0, shape=(4,), strides=(1,)):
    block = b"(%bctorch\nFloatStorage\n%b%b%btQ" % tuple(
        map(pushed, ("storage", "0", "cpu", count))
    )
    window = b"".join(map(pushed, (offset, shape, strides, False, None)))
    return b"ctorch._utils\n_rebuild_tensor_v2\n(" + block + window + b"tR."


class MakesAFolder:
    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return os.mkdir, (self.path,)


@pytest.mark.parametrize("protocol", [0, 2, 4])
def test_nothing_lifts_the_allow_list(tmp_path, protocol):
    file = archive(pickle.dumps(MakesAFolder(tmp_path / "ran"), protocol))
    with T.serialization.safe_globals([os.mkdir]):
        assert T.serialization.get_safe_globals() == [os.mkdir]
        with pytest.raises(pickle.UnpicklingError, match=r"mkdir.*could run code"):
            T.load(file, weights_only=False)
    assert not (tmp_path / "ran").exists() and not T.serialization.get_safe_globals()


@pytest.mark.parametrize("zipped", [True, False])
def test_a_whole_module_is_refused(torch, tmp_path, zipped):
    torch.save(torch.nn.Linear(1, 1), tmp_path / "a.pt", _use_new_zipfile_serialization=zipped)
    with pytest.raises(CheckpointError, match=r"(?s)Linear.*load_state_dict"):
        T.load(tmp_path / "a.pt", weights_only=False)


def test_the_handmade_tensor_is_sound():
    assert T.load(archive(tensor_program())).tolist() == [0, 0, 0, 0]


BAD = {
    "long": (tensor_program(shape=(5,)), "reaches past"),
    "stride": (tensor_program(strides=(2,)), "reaches past"),
    "offset": (tensor_program(offset=1), "reaches past"),
    "overflow": (tensor_program(shape=(5,), strides=(2**62,)), "reaches past"),
    "backwards": (tensor_program(strides=(-1,)), "from 0 up"),
    "before": (tensor_program(offset=-1), "from 0 up"),
    "ranks": (tensor_program(shape=(2, 2)), "from 0 up"),
    "short data": (tensor_program(count=5), "wrong size"),
    "huge data": (tensor_program(count=2**40), "far more data"),
    "repeats": (tensor_program(shape=(2**40,), strides=(0,)), "repeats"),
    "huge bytearray": (b"cbuiltins\nbytearray\n" + pushed((2**40,)) + b"R.", "out of place"),
    "huge list": (b"cbuiltins\nlist\n" + pushed((range(2**40),)) + b"R.", "not a known function"),
    "huge set": (b"cbuiltins\nset\n" + pushed((range(2**40),)) + b"R.", "out of place"),
    "huge array": (b"cnumpy\nndarray\n" + pushed((2**40,)) + b"R.", "not a known function"),
    "huge text": (b"\x8d" + struct.pack("<Q", 2**40) + b".", "damaged"),
    "objects": (pickle.dumps(np.array([None]), 2), "not numbers or text"),
    "deep key": (b"})" + b"\x85" * 10**5 + b"Ns.", "too large"),
    "doubling key": (b"})" + b"q\0h\0\x86" * 60 + b"Ns.", "too large"),
    "copies": (
        b"(c_codecs\nencode\nq\7" + pushed(("a" * 10**5, "latin1")) + b"q\10" + b"h\7h\10R" * 10**4,
        "would expand",
    ),
    "changes a function": (b"ctorch\nSize\n" + pushed({"__doc__": 1}) + b"b.", "damaged"),
    "changes a dtype": (b"ctorch\nfloat32\n" + pushed({"name": 1}) + b"b.", "damaged"),
}


@pytest.mark.parametrize(("program", "message"), BAD.values(), ids=BAD)
def test_impossible_contents(program, message):
    with pytest.raises(CheckpointError, match=message):
        T.load(archive(program))


def test_an_archive_that_would_inflate_enormously():
    bomb = archive(tensor_program(count=2**23), bytes(2**25), zipfile.ZIP_DEFLATED)
    for file in (bomb, archive(b"]" * 2**22, compression=zipfile.ZIP_DEFLATED)):
        with pytest.raises(CheckpointError, match="far more data"):
            T.load(file)


@pytest.mark.parametrize(
    ("start", "message"),
    [
        (b"", "empty"),
        (pickle.dumps([1]), "plain pickle"),
        (b"\x93NUMPY", "np.load"),
        (b"<!DOCTYPE html>", "web page"),
        (b"a,b\n1,2\n", "not a checkpoint"),
        (b"PK\x03\x04", "truncated"),
    ],
)
def test_foreign_files(start, message):
    with pytest.raises(CheckpointError, match=message):
        T.load(io.BytesIO(start))


def checkpoint(t=T, **options):
    grid, file = t.arange(6.0).reshape(2, 3), io.BytesIO()
    others = [np.ones(2), {1}, b"a", grid.shape, collections.Counter("a"), t.device("cpu")]
    t.save([t.nn.Linear(1, 2).state_dict(), grid.T, t.nn.Parameter(grid), others], file, **options)
    return file.getvalue()


def mutated(data, rng):
    data = bytearray(data)
    for _ in range(rng.choice([1, 1, 2, 5])):
        at, other = rng.randrange(len(data)), rng.randrange(len(data))
        choices = [rng.randbytes(1), b"\xff" * 4, bytes(4), data[other : other + 9], b""]
        new = rng.choice(choices)
        data[at : at + rng.choice([len(new), len(new), 1])] = new
    return bytes(data)


def count_refusals(files):
    """Each file must load or raise CheckpointError."""
    refusals = 0
    for file in files:
        try:
            T.load(file)
        except CheckpointError:
            refusals += 1
    return refusals


def test_every_truncation_is_refused():
    data = checkpoint()
    assert count_refusals(io.BytesIO(data[:end]) for end in range(len(data))) == len(data)


def test_a_flipped_bit_in_a_tensor_is_noticed():
    data = checkpoint().replace(np.float32([4, 5]).tobytes(), np.float32([4, -5]).tobytes())
    with pytest.raises(CheckpointError, match="CRC"):
        T.load(io.BytesIO(data))


def test_fuzzed_archives():
    rng, data = random.Random(0), checkpoint()
    assert count_refusals(io.BytesIO(mutated(data, rng)) for _ in range(1000)) > 500


def test_fuzzed_pickles():
    """The archive is made afresh, so that its checksums do not shield the pickle."""
    rng = random.Random(1)
    with zipfile.ZipFile(io.BytesIO(checkpoint())) as original:
        records = {name: original.read(name) for name in original.namelist()}

    def fuzzed():
        file = io.BytesIO()
        with zipfile.ZipFile(file, "w") as contents:
            for name, data in records.items():
                contents.writestr(name, mutated(data, rng) if name.endswith(".pkl") else data)
        return io.BytesIO(file.getvalue())

    assert count_refusals(fuzzed() for _ in range(1500)) > 750


def test_fuzzed_legacy_files(torch):
    rng, data = random.Random(2), checkpoint(torch, _use_new_zipfile_serialization=False)
    assert count_refusals(io.BytesIO(mutated(data, rng)) for _ in range(500)) > 250
    assert count_refusals(io.BytesIO(data[:-cut]) for cut in range(1, 80)) == 79


def test_a_failed_save_leaves_the_old_file_and_nothing_else(tmp_path, monkeypatch):
    def full(handle):
        raise OSError("No space left")

    T.save("old", tmp_path / "a.pt")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="No space"):
        T.save("new", tmp_path / "a.pt")
    assert T.load(tmp_path / "a.pt") == "old" and os.listdir(tmp_path) == ["a.pt"]


def test_a_killed_save_leaves_the_old_file(tmp_path):
    T.save("old", tmp_path / "a.pt")
    code = """import os, sys, zipfile, tinygrad_edu as T
zipfile.ZipFile.close = lambda self: os._exit(9)
T.save(T.ones(10**5), sys.argv[1])"""
    assert subprocess.run([sys.executable, "-c", code, tmp_path / "a.pt"]).returncode == 9
    assert T.load(tmp_path / "a.pt") == "old"


@pytest.mark.skipif(os.name != "posix", reason="needs symlinks and permissions")
def test_symlinks_and_permissions_are_kept(tmp_path):
    real, link, usual = tmp_path / "a.pt", tmp_path / "latest.pt", tmp_path / "usual"
    T.save("old", real)
    usual.touch()
    assert real.stat().st_mode == usual.stat().st_mode
    real.chmod(0o640)
    link.symlink_to(real.name)
    T.save("new", link)
    assert link.is_symlink() and T.load(real) == "new" and real.stat().st_mode & 0o777 == 0o640
