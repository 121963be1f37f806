"""`python -m tinygrad_edu script.py` and `alias_as_torch`, each in a Python of its own."""

import subprocess
import sys
import textwrap

import pytest

RUNNER = ("-m", "tinygrad_edu")


@pytest.fixture
def run(tmp_path):
    def run(code, *args, how=RUNNER):
        (tmp_path / "course").mkdir(exist_ok=True)
        (tmp_path / "course" / "script.py").write_text(textwrap.dedent(code))
        command = [sys.executable, *how, "course/script.py", *args]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        return done.returncode, done.stdout, done.stderr

    return run


@pytest.mark.parametrize(
    "code",
    [
        """
        '''The docstring.'''
        import atexit, pickle, sys
        class Mine: pass
        atexit.register(lambda: print(type(pickle.loads(pickle.dumps(Mine())))))
        print(sys.argv, sys.path[0], __name__, __file__, __doc__, __spec__, sorted(globals()))
        sys.exit(3)
        """,
        "def f():\n    raise ValueError('no') from KeyError(1)\nf()",
        "raise KeyboardInterrupt",
        "x = (",
    ],
    ids=["surroundings", "error", "interrupt", "syntax"],
)
def test_a_script_runs_as_under_plain_python(run, code):
    args = ("--help", "--", "-x")
    assert run(code, *args) == run(code, *args, how=())


def test_help_and_a_missing_script(run):
    assert "script.py [args" in run("", how=(*RUNNER, "--help"))[1]
    status, _, error = run("", how=(*RUNNER, "absent.py"))
    assert status == 2 and "absent.py" in error and error.count("\n") == 1


def test_torch_is_the_very_same_package(run):
    assert run("""
        import sys
        from importlib import import_module, metadata, util
        import torch.backends.cudnn as cudnn
        import torch.nn.functional as F
        from torch.autograd.function import Function
        from torch.autograd.variable import Variable
        from torch.cuda.amp import GradScaler
        from torch.nn.modules.batchnorm import _BatchNorm
        from torch.nn.modules.loss import MSELoss, _Loss
        from torch.nn.modules.module import Module
        from torch.nn.modules.utils import _pair
        from torch.optim.adam import Adam
        from torch.optim.lr_scheduler import _LRScheduler
        from torch.optim.optimizer import Optimizer, required
        from torch.utils.data.sampler import SubsetRandomSampler
        import torch, tinygrad_edu
        from tinygrad_edu.names import INNER_PATHS

        for package, children in INNER_PATHS.items():
            for child in children.split():
                import_module(f"torch.{package}.{child}")
        for name, module in list(sys.modules.items()):
            if name.split(".")[0] == "torch":
                assert module is sys.modules[name.replace("torch", "tinygrad_edu", 1)], name
        assert torch.nn.__spec__.name == "tinygrad_edu.nn" and Module is torch.nn.Module
        assert isinstance(torch.nn.BatchNorm2d(1), _BatchNorm) and isinstance(MSELoss(), _Loss)
        assert _pair(3) == (3, 3) and _pair([1, 2]) == (1, 2) and torch.nn.utils.clip_grad_norm_
        assert metadata.version("torch") == torch.__version__
        assert util.find_spec("torchaudio") is util.find_spec("torch.absent") is None
    """) == (0, "", "")


def test_names_that_we_lack(run):
    _, printed, error = run("""
        import torch
        for line in ("import torch.absent", "import torchaudio.transforms", "from torch import x"):
            try:
                exec(line)
            except ImportError as error:
                print(str(error).split(". ")[0])
        torch.ones(1).absent()
    """)
    names = ("torch.absent", "torchaudio", "x")
    assert printed.splitlines() == [f"tinygrad_edu does not have {name}" for name in names]
    assert "script.py" in error.splitlines()[1] and "does not have Tensor.absent" in error


def test_the_alias_is_made_only_on_request_and_never_over_pytorch(run):
    code = """
        import sys, types, tinygrad_edu, tinygrad_edu.nn, tinygrad_edu.utils.data.dataset
        assert "torch" not in sys.modules
        sys.modules["torch"] = types.ModuleType("torch")
        try:
            tinygrad_edu.alias_as_torch()
        except RuntimeError as error:
            print("Restart" in str(error))
        del sys.modules["torch"]
        tinygrad_edu.alias_as_torch()
        tinygrad_edu.alias_as_torch()
        from torch import nn
        print(nn is tinygrad_edu.nn)
    """
    assert run(code, how=()) == (0, "True\nTrue\n", "")


def test_other_libraries_take_our_tensors_under_the_alias(run):
    for library in ("matplotlib", "pandas", "sklearn", "tqdm"):
        pytest.importorskip(library)
    assert run("""
        import io, torch, matplotlib, numpy as np, pandas as pd, scipy.special, scipy.stats
        matplotlib.use("Agg")
        import matplotlib.pyplot as plt
        from sklearn import linear_model, metrics, model_selection, preprocessing
        from tqdm import tqdm

        x, y = torch.arange(20.0).reshape(10, 2), torch.arange(10) // 5
        assert plt.plot(x[:, 0], y)[0].get_ydata().tolist() == y.tolist()
        assert plt.plot([x.sum(), x.mean()])[0].get_ydata().tolist() == [190, 9.5]
        assert plt.imshow(x).get_array().shape == (10, 2)
        assert len(plt.scatter(x[:, 0], x[:, 1], c=y, s=y + 1).get_offsets()) == 10
        assert plt.hist(y, bins=2)[0].tolist() == [5, 5]
        plt.bar(y, x[:, 0]), plt.contourf(x), plt.axhline(x.mean()), plt.savefig(io.BytesIO())
        assert pd.DataFrame(x).shape == (10, 2) and pd.Series(y).sum() == 5
        assert pd.DataFrame({"y": y, "x": x[:, 0]}).y.sum() == 5
        train, _, labels, _ = model_selection.train_test_split(x, y, stratify=y, test_size=0.2)
        assert isinstance(train, torch.Tensor) and labels.sum() == 4
        scaled = preprocessing.StandardScaler().fit_transform(x)
        assert linear_model.LogisticRegression().fit(scaled, y).score(scaled, y) == 1
        assert metrics.accuracy_score(y, y) == 1 and metrics.confusion_matrix(y, y).trace() == 10
        assert scipy.stats.pearsonr(x[:, 0], x[:, 1])[0] > 0.99
        assert np.allclose(scipy.special.softmax(x, axis=1), x.softmax(1))
        assert np.stack([y, y]).shape == (2, 10) and np.mean([x.sum(), x.sum()]) == 190
        loader = torch.utils.data.DataLoader(torch.utils.data.TensorDataset(x, y), 4)
        assert len(list(tqdm(loader, file=io.StringIO()))) == len(tqdm(loader, disable=True)) == 3
    """)[::2] == (0, "")


def test_the_types_that_lessons_print_have_pytorchs_names(run):
    code = """
        import pickle, torch
        p = pickle.loads(pickle.dumps(torch.nn.Parameter(torch.ones(1))))
        print(type(p.data), type(p.shape), type(p.dtype), type(p))
    """
    names = "Tensor", "Size", "dtype", "nn.parameter.Parameter"
    assert run(code) == (0, " ".join(f"<class 'torch.{name}'>" for name in names) + "\n", "")


def test_a_missing_method_says_so_in_a_notebook_and_under_the_alias(run):
    code = """
        import sys, tinygrad_edu
        from types import SimpleNamespace as Fake
        callbacks = {}
        shell = Fake(events=Fake(register=callbacks.__setitem__))
        sys.modules["IPython"] = Fake(get_ipython=lambda: shell)
        tinygrad_edu.alias_as_torch()
        try:
            tinygrad_edu.ones(1).to_sparse()
        except AttributeError as error:
            callbacks["post_run_cell"](Fake(error_in_exec=error))
            raise
    """
    assert run(code, how=())[2].count("tinygrad_edu does not have Tensor.to_sparse") == 2
