"""The modules that take one step of a recurrent network. The equations are in `ops/cells.py`."""

import math
from typing import Any

from ..core import dtypes
from ..core.op import labelled
from ..core.promotion import matching
from ..core.tensor import Tensor
from ..ops import empty
from ..ops.arguments import require_tensors
from ..ops.cells import CELLS
from ..ops.products import linear
from ..ops.recurrence import run_step
from . import init
from .module import Module
from .parameter import Parameter

__all__ = ["GRUCell", "LSTMCell", "RNNCell", "RNNCellBase"]

State = tuple[Tensor, ...]  # (h,), or an LSTM's (h, c).

# What PyTorch calls the node of each part of a cell's state.
_LABELS = {"RNN_TANH": ["TanhBackward0"], "RNN_RELU": ["ReluBackward0"], "GRU": ["AddBackward0"]}
_LABELS["LSTM"] = ["MulBackward0", "AddBackward0"]


def plain_kind(nonlinearity: str, error: type[Exception]) -> str:
    """The name in `CELLS` of a plain RNN with this nonlinearity."""
    if nonlinearity not in ("tanh", "relu"):
        raise error(f"nonlinearity must be 'tanh' or 'relu', not {nonlinearity!r}.")
    return f"RNN_{nonlinearity.upper()}"


class Recurrent(Module):
    """What the cells share with the layers that run over whole sequences."""

    input_size: int
    hidden_size: int

    def reset_parameters(self) -> None:
        """Draw new starting values for the parameters."""
        bound = 1 / math.sqrt(self.hidden_size) if self.hidden_size else 0.0
        for parameter in self.parameters():
            init.uniform_(parameter, -bound, bound)

    def _check_features(self, input: Tensor) -> None:
        if input._array.shape[-1] != self.input_size:
            raise RuntimeError(
                f"{type(self).__name__}: input_size is {self.input_size}, but the input's last dim "
                f"has size {input.shape[-1]}. That dim holds the features of one step: for one "
                "number per step, use input.unsqueeze(-1)."
            )

    def _first_state(
        self, hx: Any, input: Tensor, shapes: list[tuple[int, ...]], meaning: str
    ) -> State:
        """The caller's state, checked against `shapes`, or else zeros."""
        if hx is None:
            return tuple([input.new_zeros(shape) for shape in shapes])
        name, state = type(self).__name__, tuple(hx) if isinstance(hx, (tuple, list)) else (hx,)
        if len(state) != len(shapes):
            wanted = "a pair. Pass (h, c)" if len(shapes) == 2 else "one tensor, unlike an LSTM's"
            raise RuntimeError(f"{name}: the state is {wanted}.")
        require_tensors(name, *state)
        for part, shape in zip(state, shapes, strict=True):
            if part._array.shape != shape:
                raise RuntimeError(
                    f"{name}: for this input the state must have shape {shape}, which is "
                    f"{meaning}, but it has {tuple(part.shape)}. The last batch of an epoch may be "
                    "smaller than the others. To start from zeros, leave the state out."
                )
        matching(name, [input, *state])
        return state

    def _sizes_and(self, **defaults: object) -> str:
        """The two sizes, then each option that is not at its default."""
        changed = [name for name, x in defaults.items() if getattr(self, name, x) != x]
        options = "".join(f", {name}={getattr(self, name)}" for name in changed)
        return f"{self.input_size}, {self.hidden_size}{options}"


class RNNCellBase(Recurrent):
    """The parameters of a cell whose weights have `num_chunks` blocks of `hidden_size` rows."""

    bias_ih: Parameter
    bias_hh: Parameter

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        bias: bool,
        num_chunks: int,
        device: Any = None,
        dtype: dtypes.dtype | None = None,
    ) -> None:
        super().__init__()
        self.input_size, self.hidden_size, self.bias = input_size, hidden_size, bias
        rows = num_chunks * hidden_size
        self.weight_ih = Parameter(empty(rows, input_size, device=device, dtype=dtype))
        self.weight_hh = Parameter(self.weight_ih.new_empty(rows, hidden_size))
        for name in "bias_ih", "bias_hh":
            self.register_parameter(
                name, Parameter(self.weight_ih.new_empty(rows)) if bias else None
            )
        self.reset_parameters()

    def _step(self, kind: str, input: Tensor, hx: Any) -> State:
        require_tensors(type(self).__name__, input)
        if input.ndim not in (1, 2):
            raise ValueError(
                f"{type(self).__name__} takes one step, of shape (batch, input_size), but got "
                f"{tuple(input.shape)}. Loop over the steps, or use nn.RNN, nn.LSTM or nn.GRU."
            )
        self._check_features(input)
        shapes = [(*input._array.shape[:-1], self.hidden_size)] * (2 if kind == "LSTM" else 1)
        state = self._first_state(hx, input, shapes, "([batch,] hidden_size)")
        if input.ndim == 1:
            state = self._step(kind, input.unsqueeze(0), [x.unsqueeze(0) for x in state])
            return tuple(x.squeeze(0) for x in state)
        from_input = linear(input, self.weight_ih, self.bias_ih)
        from_hidden = linear(state[0], self.weight_hh, self.bias_hh)
        return tuple(map(labelled, run_step(kind, from_input, from_hidden, state), _LABELS[kind]))

    def extra_repr(self) -> str:
        return self._sizes_and(bias=True, nonlinearity="tanh")


class RNNCell(RNNCellBase):
    """`tanh(linear(input) + linear(h))`: the next h."""

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        bias: bool = True,
        nonlinearity: str = "tanh",
        device: Any = None,
        dtype: dtypes.dtype | None = None,
    ) -> None:
        super().__init__(input_size, hidden_size, bias, 1, device, dtype)
        self.nonlinearity = nonlinearity

    def forward(self, input: Tensor, hx: Tensor | None = None) -> Tensor:
        return self._step(plain_kind(self.nonlinearity, RuntimeError), input, hx)[0]


class _GatedCell(RNNCellBase):
    _kind: str

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        bias: bool = True,
        device: Any = None,
        dtype: dtypes.dtype | None = None,
    ) -> None:
        super().__init__(input_size, hidden_size, bias, CELLS[self._kind].blocks, device, dtype)


class LSTMCell(_GatedCell):
    """The next (h, c). Gates choose what the memory c admits and keeps, and how much h shows."""

    _kind = "LSTM"

    def forward(self, input: Tensor, hx: State | None = None) -> State:
        return self._step(self._kind, input, hx)


class GRUCell(_GatedCell):
    """The next h. A gate blends the old h with a candidate for the new one."""

    _kind = "GRU"

    def forward(self, input: Tensor, hx: Tensor | None = None) -> Tensor:
        return self._step(self._kind, input, hx)[0]
