from functools import partial
from pathlib import Path

import concrete
import extras
import matplotlib.pyplot as plt
import pytest
import xor
from matplotlib.backends.backend_agg import FigureCanvasAgg

import tinygrad_edu


@pytest.mark.parametrize("script", ["xor.py", "concrete.py"])
def test_help_needs_no_extras(run_script, script):
    done = run_script(script, "--help", without=("matplotlib", "pandas", "tqdm"))
    assert done.returncode == 0
    assert "--save DIR" in done.stdout


def test_without_a_screen_plots_are_saved(run_script):
    done = run_script("xor.py", "--part", "zeros")
    path = Path("plots", "xor-zeros.png")
    assert f"Saved {path}" in done.stdout
    assert path.read_bytes().startswith(b"\x89PNG")
    assert "all zeros:" in done.stderr  # The progress bar.


def test_on_a_screen_plots_are_shown_together(monkeypatch):
    shown = []
    monkeypatch.setattr(plt, "show", lambda: shown.append(plt.get_figlabels()))
    extras.new_figure("first", 1, 1, (2, 2))
    extras.new_figure("second", 1, 1, (2, 2))
    monkeypatch.setattr(FigureCanvasAgg, "required_interactive_framework", "tk")
    extras.show_or_save(None)
    assert shown == [["first", "second"]]
    assert not Path("plots").exists()


def test_no_plot_needs_neither_matplotlib_nor_pandas(run_script):
    args = ["--recipe", "pytorch", "--width", "narrow", "--no-plot"]
    done = run_script("concrete.py", *args, without=("matplotlib", "pandas"))
    assert done.returncode == 0
    assert "Test error in MPa" in done.stdout


@pytest.mark.parametrize(
    ("package", "args"),
    [("matplotlib", []), ("tqdm", ["--no-plot"]), ("pandas", ["--no-plot", "--data", "x.csv"])],
)
def test_missing_package_says_what_to_install(run_script, package, args):
    done = run_script("concrete.py", *args, without=(package,))
    assert done.returncode == 1
    assert f"needs {package}" in done.stderr and 'pip install -e ".[examples]"' in done.stderr
    assert "Traceback" not in done.stderr


def shorten_recipes(monkeypatch):
    monkeypatch.setattr(concrete, "numpy_recipe", partial(concrete.numpy_recipe, epochs=3))
    monkeypatch.setattr(concrete, "pytorch_recipe", partial(concrete.pytorch_recipe, steps=3))


@pytest.mark.parametrize("example", ["xor", "concrete"])
def test_the_compile_flag_replays_the_steps_and_changes_no_figure(example, monkeypatch, capsys):
    main = xor.main if example == "xor" else concrete.main
    options = ["--part", "zeros"] if example == "xor" else ["--width", "narrow"]
    shorten_recipes(monkeypatch)
    steps, compile = [], tinygrad_edu.compile
    monkeypatch.setattr(tinygrad_edu, "compile", lambda f: steps.append(compile(f)) or steps[-1])
    main([*options, "--no-plot", "--compile"])
    compiled = capsys.readouterr().out
    main([*options, "--no-plot"])
    assert compiled == capsys.readouterr().out
    assert steps and all(step.replays > step.traces_made for step in steps)


def test_wide_runs_are_reported_and_plotted(monkeypatch, capsys):
    shorten_recipes(monkeypatch)
    concrete.main(["--width", "wide", "--save", "out"])
    printed = capsys.readouterr().out
    assert printed.count("Diverged, so stopped after epoch 1") == 1
    assert printed.count("Test error in MPa") == 2
    assert sorted(path.stem for path in Path("out").iterdir()) == [
        "concrete-numpy-wide-default",
        "concrete-numpy-wide-randn",
        "concrete-pytorch-wide-default",
    ]


def test_own_table_is_reported_in_its_own_terms(capsys):
    rows = "".join(f"{x},5;1;{3 * x}\n" for x in range(50))
    Path("houses.csv").write_text("area;floors;price $_$\n" + rows)
    concrete.main(["--data", "houses.csv", "--width", "narrow"])
    printed = capsys.readouterr().out
    assert "40 rows train and 10 random rows test" in printed
    assert "nothing to learn from: floors" in printed
    assert "Test error in units of price $_$" in printed and "MPa" not in printed
    assert Path("plots/table-narrow.png").exists()


def test_bad_cell_gets_a_message_and_no_traceback(run_script):
    Path("bad.csv").write_text("a,y\n1,2\n\n3,oops\n")
    done = run_script("concrete.py", "--data", "bad.csv", "--no-plot")
    assert done.returncode == 1
    assert done.stderr.startswith("bad.csv: line 4, column 2 (y): 'oops' is not a number.")


@pytest.mark.parametrize("path", ["absent.csv", "."])
def test_unreadable_file(path):
    with pytest.raises(SystemExit, match="cannot read the file"):
        concrete.main(["--data", path])


def test_unusable_folder_is_refused_before_training(capsys):
    Path("taken").touch()
    with pytest.raises(SystemExit, match="Cannot use taken as a folder"):
        xor.main(["--save", "taken"])
    assert capsys.readouterr().out == ""


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ("--recipe pytorch --width medium", "widths are narrow and wide"),
        ("--recipe numpy --data x.csv", "not allowed with"),
        ("--decimal comma", "goes with --data"),
    ],
)
def test_options_that_do_not_fit(args, message, capsys):
    with pytest.raises(SystemExit):
        concrete.main(args.split())
    assert message in capsys.readouterr().err
