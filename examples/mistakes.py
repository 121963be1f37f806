"""Three mistakes that the tutorials' authors could not see, and how `learn` shows each of them."""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from concrete import FEATURES, TRAINING_ROWS, init_randn, load_concrete, loss_on
from extras import add_part_options, need, new_figure, run_parts
from regression import network as concrete_network
from xor import GATES, INPUTS, init_zeros, network as xor_network

import tinygrad_edu as torch
import tinygrad_edu.nn.functional as F
from tinygrad_edu import learn


def xor_loss(W1, b1, W2, b2):
    hidden = torch.tanh(INPUTS @ W1 + b1)
    return F.binary_cross_entropy(torch.sigmoid(hidden @ W2 + b2), GATES["XOR"])


def tutorial_gradients(W1, b1, W2, b2):
    """Derived by hand, as in the tutorial. Can you see what is missing?"""
    x, y = INPUTS.numpy(), GATES["XOR"].numpy()
    hidden = np.tanh(x @ W1 + b1)
    error = 1 / (1 + np.exp(-(hidden @ W2 + b2))) - y
    back = error @ W2.T * (1 - hidden**2)
    return {"W1": x.T @ back, "b1": back.mean(0), "W2": hidden.T @ error, "b2": error.mean(0)}


def gradients_part(plot: bool) -> None:
    """A wrong gradient can still train, so nothing tells you. Check it."""
    np.random.seed(0)
    shapes = {"W1": (2, 2), "b1": (2,), "W2": (2, 1), "b2": (1,)}
    params = {name: np.random.rand(*shape) * 0.1 for name, shape in shapes.items()}
    print(learn.check_gradients(xor_loss, params, tutorial_gradients(**params)))
    print("\nThe loss is a mean over 4 rows, and the weights' gradients leave out the 1/4.")


def zeros_part(plot: bool) -> None:
    """From all zeros, XOR's loss stays at ln 2. Follow the gradient to where it stops."""
    model = xor_network("sigmoid")
    init_zeros(model)
    loss = F.binary_cross_entropy(model(INPUTS), GATES["XOR"])
    print(learn.explain(loss, model), end="\n\n")
    if plot:
        show_graph("mistakes-zeros", learn.draw(loss, model))

    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    with learn.diagnose() as report:
        for _ in range(200):
            optimizer.zero_grad()
            F.binary_cross_entropy(model(INPUTS), GATES["XOR"]).backward()
            optimizer.step()
    print(report)


def overflow_part(plot: bool) -> None:
    """The wide concrete network overflows, and the tutorial blames NumPy."""
    rows = load_concrete()[0][:TRAINING_ROWS]
    for init in "randn", "default":
        np.random.seed(20220214)
        torch.manual_seed(220214)
        model = concrete_network(FEATURES, "wide").double()
        if init == "randn":
            init_randn(model)
        optimizer = torch.optim.SGD(model.parameters(), lr=0.001)
        with learn.diagnose() as report:
            for start in 5 * [0, 256, 512, 768]:
                optimizer.zero_grad()
                loss_on(model, rows[start : start + 256]).backward()
                optimizer.step()
        print(f"With the {init} initialisation, {report}\n")
        if plot:
            report.plot().set_label(f"mistakes-overflow-{init}")
    print("Only the starting weights differ, so NumPy is not to blame.")


def show_graph(name: str, picture) -> None:
    """Put a drawn graph among the other figures."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "graph.png")
        try:
            picture.save(path)
        except ImportError as error:  # The lesson goes on without this picture.
            print(error, end="\n\n")
            return
        image = need("matplotlib.pyplot").imread(path)
    axes = new_figure(name, 1, 1, (image.shape[1] / 100, image.shape[0] / 100))
    axes.imshow(image)
    axes.axis("off")


PARTS = {"gradients": gradients_part, "zeros": zeros_part, "overflow": overflow_part}


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_part_options(parser, PARTS)
    run_parts(PARTS, parser.parse_args(argv))


if __name__ == "__main__":
    main()
