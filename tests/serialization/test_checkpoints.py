"""What is saved comes back, here and in PyTorch."""

import argparse
import collections
import gzip
import io
import sys
import tracemalloc
import zipfile
from pathlib import Path

import numpy as np
import pytest
from support import assert_same

import tinygrad_edu as T

DTYPES = "float16 float32 float64 int8 int16 int32 int64 uint8 uint16 uint32 uint64 bool".split()  # noqa: SIM905


def saved(value, framework=T, **options):
    file = io.BytesIO()
    framework.save(value, file, **options)
    file.seek(0)
    return file


def sample(t):
    grid = t.arange(12.0).reshape(3, 4)
    return {
        "dtypes": [t.tensor([[0, 1], [2, 3]]).to(getattr(t, name)) for name in DTYPES],
        "views": (grid, grid.T, grid[1:, ::2], grid[2, 3], grid[0].expand(2, 4)),
        "empty": [t.zeros(0), t.zeros(2, 0, 3), grid[:0]],
        "tracked": [t.nn.Parameter(t.ones(2)), t.nn.Parameter(t.ones(1), False)],
        "computed": t.ones(2, requires_grad=True) * 2,
        "facts": [grid.shape, t.float64, t.bfloat16, t.device("cpu"), t.device("cuda:1")],
        "plain": [None, True, -1, 2**31, -(2**31), 2**80, 0.1, "é\n", b"\x00\xff", 2j, {1}, ()],
        "counts": collections.Counter([30, 80, 30]),
        "ordered": collections.OrderedDict([((1, "a"), [bytearray(b"x")])]),
    }


def check_sample(loaded, t=T):
    assert_same(sample(T), loaded)
    assert [type(p) for p in loaded["tracked"]] == [t.nn.Parameter] * 2
    assert type(loaded["counts"]) is collections.Counter
    grid, transposed, corner, last, _ = loaded["views"]
    assert (transposed.stride(), corner.stride()) == ((1, 4), (4, 2))
    grid += 100
    assert (transposed[0, 0].item(), corner[0, 0].item(), last.item()) == (100, 104, 111)


def test_round_trip(tmp_path):
    T.save(sample(T), tmp_path / "a.pt")
    check_sample(T.load(tmp_path / "a.pt"))
    check_sample(T.load(saved(sample(T))))


def test_a_file_that_cannot_seek_back(tmp_path):
    with gzip.open(tmp_path / "a.pt.gz", "wb") as file:
        T.save(sample(T), file)
    with gzip.open(tmp_path / "a.pt.gz") as file:
        check_sample(T.load(file))


def test_the_first_release_of_the_format_still_opens():
    """Never write this file again: it stands for the checkpoints that people already have."""
    check_sample(T.load(Path(__file__).parent / "version_0_1.pt"))


@pytest.mark.parametrize("options", [{}, {"mmap": True}, {"weights_only": False}])
def test_pytorch_opens_ours(torch, tmp_path, options):
    T.save(sample(T), tmp_path / "a.pt")
    check_sample(torch.load(tmp_path / "a.pt", **options), torch)


@pytest.mark.parametrize(
    "options",
    [{}, {"pickle_protocol": 4}, {"pickle_protocol": 5}, {"_use_new_zipfile_serialization": False}],
)
def test_we_open_pytorchs(torch, options):
    check_sample(T.load(saved(sample(torch), torch, **options)))


def extras():
    return [
        np.arange(6.0).reshape(2, 3).T,
        np.array(["cat", "é"]),
        np.zeros((0, 2), "i4"),
        np.array(True),
        collections.defaultdict(list, loss=[0.5]),
        collections.defaultdict(int),
        collections.defaultdict(set),
        collections.deque([1, 2], maxlen=3),
        frozenset([1]),
        range(1, 9, 2),
        b"",
    ]


def test_numpy_arrays_and_pythons_other_containers():
    assert repr(T.load(saved(extras()))) == repr(extras())


@pytest.mark.parametrize("protocol", [2, 4, 5])
def test_numpy_values_and_other_containers_cross_over(torch, protocol):
    theirs = [*extras(), np.float32(0.5), np.int64(3), torch.__version__]
    assert repr(T.load(saved(theirs, torch, pickle_protocol=protocol))) == repr(theirs)
    assert repr(torch.load(saved(extras()), weights_only=False)) == repr(extras())


def test_numpy_scalars_are_saved_as_numbers_that_pytorch_accepts(torch):
    values = [np.float64(0.5), np.int32(2), np.bool_(True), T.__version__]
    assert torch.load(saved(values)) == [0.5, 2, True, str(T.__version__)]


def test_identity_and_cycles_survive():
    weight, loop = T.ones(2), []
    loop.append(loop)
    a, b, loop = T.load(saved([weight, weight, loop]))
    assert a is b and loop[0] is loop


def test_a_write_through_one_loaded_view_is_noticed_by_backward():
    whole = T.ones(4)
    whole, part = T.load(saved([whole, whole[:2]]))
    assert whole._storage is part._storage and not whole._storage.exposed_at
    loss = (T.ones(4, requires_grad=True) * whole).sum()
    part.zero_()
    with pytest.raises(RuntimeError, match="modified in place"):
        loss.backward()


def test_a_slice_is_saved_without_the_rest_of_its_tensor():
    assert len(saved(T.zeros(1000, 100)[3]).read()) < 2000


def test_numpy_layouts_that_pytorch_lacks():
    records = np.array([(1, 2.5), (3, 4.5)], "u1,f4")
    for array in (np.arange(6.0).reshape(2, 3)[::-1, ::-2], records["f1"], np.ones(3)[::-1][:1]):
        assert T.load(saved(T.from_numpy(array))).tolist() == array.tolist()


def test_attributes_and_metadata_cross_over(torch):
    state = torch.nn.BatchNorm1d(2).state_dict()
    state["weight"].note, state["extra"] = "a", torch.nn.Parameter(torch.ones(1))
    state["extra"].note = "b"
    back = torch.load(saved(T.load(saved(state, torch))))
    assert (back._metadata, back["weight"].note, back["extra"].note) == (state._metadata, "a", "b")


def test_bfloat16_loads_as_float32(torch):
    values = torch.tensor([[1.5, -3e38], [float("inf"), 1e-3]]).bfloat16()
    assert_same(T.load(saved([values, values.T[1]], torch)), [values.float(), values.float().T[1]])


def rezipped(file, change=lambda name, data: data, compression=zipfile.ZIP_STORED):
    result = io.BytesIO()
    with zipfile.ZipFile(file) as old, zipfile.ZipFile(result, "w", compression) as new:
        for name in old.namelist():
            new.writestr(name, change(name, old.read(name)))
    result.seek(0)
    return result


@pytest.mark.parametrize(
    "place", [None, "cpu", T.device("cpu"), {"cuda:0": "cpu"}, lambda storage, location: storage]
)
def test_a_checkpoint_from_a_gpu_loads_on_the_cpu(place):
    on_gpu = rezipped(
        saved(T.ones(2)), lambda _, data: data.replace(b"\x03\0\0\0cpu", b"\x06\0\0\0cuda:0")
    )
    assert T.load(on_gpu, place).tolist() == [1, 1]


@pytest.mark.parametrize("place", ["cuda", {"cpu": "mps"}, lambda storage, _: storage.cuda()])
def test_loading_onto_a_gpu_is_an_error(place):
    with pytest.raises(AssertionError, match="CPU only"):
        T.load(saved(T.ones(2)), map_location=place)


def test_compressed_and_big_endian_archives():
    check_sample(T.load(rezipped(saved(sample(T)), compression=zipfile.ZIP_DEFLATED)))
    swapped = {"archive/byteorder": b"big", "archive/data/0": np.array([1, 2], ">f4").tobytes()}
    assert T.load(rezipped(saved(T.zeros(2)), swapped.get)).tolist() == [1, 2]


def test_a_large_checkpoint_is_never_in_memory_twice(tmp_path):
    big = T.ones(2**23)
    tracemalloc.start()
    try:
        T.save(big, tmp_path / "a.pt")
        saving = tracemalloc.get_traced_memory()[1]
        T.load(tmp_path / "a.pt")
        loading = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert saving < 0.2 * big.nbytes and loading < 1.2 * big.nbytes


@pytest.mark.parametrize(
    ("value", "message"),
    [
        (T.nn.Linear(1, 1), r"(?s)whole module.*load_state_dict"),
        ({"runs": [T.nn.ReLU()]}, r"\['runs'\]\[0\] is a whole module"),
        (T.optim.SGD([T.ones(1)], lr=1), r"Save its state_dict\(\)"),
        (T.nn.ReLU().state_dict, "Call it"),
        (argparse.Namespace(), "vars"),
        (collections.defaultdict(lambda: 0), r"dict\(...\)"),
        (np.array([None]), "ndarray"),
        (T.ones(1).expand(2**40), "could not be loaded again"),
        ({tuple(range(300)): 1}, "could not be loaded again"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_what_could_not_be_loaded_is_not_saved(tmp_path, value, message):
    with pytest.raises(TypeError, match=message):
        T.save(value, tmp_path / "a.pt")
    assert not list(tmp_path.iterdir())


def test_mistaken_arguments(tmp_path):
    with pytest.raises(TypeError, match=r"save\(what, where\)"):
        T.save("a.pt", {})
    with pytest.raises(TypeError, match="binary mode"), open(__file__) as text:
        T.load(text)
    with pytest.raises(RuntimeError, match="makedirs"):
        T.save(1, tmp_path / "missing" / "a.pt")
    with pytest.raises(FileNotFoundError):
        T.load(tmp_path / "a.pt")


@pytest.mark.parametrize(("name", "options"), [("SGD", {"momentum": 0.9}), ("Adam", {})])
@pytest.mark.parametrize("ours_first", [True, False])
def test_training_resumes_in_the_other_framework(torch, name, options, ours_first):
    def train(t, steps, checkpoint=None):
        t.manual_seed(0)
        x, y = t.randn(8, 3), t.randn(8, 1)
        model = t.nn.Sequential(t.nn.Linear(3, 4), t.nn.Tanh(), t.nn.Linear(4, 1))
        optimizer = getattr(t.optim, name)(model.parameters(), lr=0.05, **options)
        schedule = t.optim.lr_scheduler.MultiStepLR(optimizer, [2, 5])
        parts = {"model": model, "optimizer": optimizer, "schedule": schedule}
        for key, state in (t.load(checkpoint) if checkpoint else {}).items():
            parts[key].load_state_dict(state)
        for _ in range(steps):
            optimizer.zero_grad()
            t.nn.functional.mse_loss(model(x), y).backward()
            optimizer.step()
            schedule.step()
        return {key: part.state_dict() for key, part in parts.items()}

    first, second = (T, torch) if ours_first else (torch, T)
    resumed = train(second, 4, saved(train(first, 3), first))["model"]
    unbroken = train(first, 7)["model"]
    assert_same(*((unbroken, resumed) if ours_first else (resumed, unbroken)))


def test_safetensors_cross_over(torch, tmp_path):
    library, path = pytest.importorskip("safetensors.torch"), tmp_path / "a.safetensors"
    grid = T.arange(6.0).reshape(2, 3)
    ours = {"a": grid, "b": grid.T, "c": T.tensor(3), "d": T.zeros(0), "e": grid > 2}
    T.save(ours, path)
    assert_same(T.load(path), ours)
    assert_same(ours, dict(sorted(library.load_file(path).items())))
    library.save_file({"a": torch.tensor([1.5]).bfloat16(), "b": torch.ones(1)}, path)
    assert [x.add_(1).tolist() for x in T.load(path).values()] == [[2.5], [2]]


def test_safetensors_errors(tmp_path, monkeypatch):
    pytest.importorskip("safetensors")
    path = tmp_path / "a.safetensors"
    with pytest.raises(TypeError, match="flat dict"):
        T.save({"epoch": 3}, path)
    T.save({"a": T.ones(4)}, path)
    path.write_bytes(path.read_bytes()[:-1])
    with pytest.raises(RuntimeError, match="truncated"):
        T.load(path)
    monkeypatch.setitem(sys.modules, "safetensors.numpy", None)
    with pytest.raises(ImportError, match="pip install safetensors"):
        T.load(path)
