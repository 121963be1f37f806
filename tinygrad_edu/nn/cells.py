"""One step of a recurrent network: the equations, and the modules that take a single step."""

import math
from collections.abc import Callable
from typing import Any

from ..core import dtypes
from ..core.tensor import Tensor
from ..ops import empty, relu, sigmoid, tanh
from ..ops.arguments import require_tensors
from ..ops.lstm import lstm_gates, lstm_memory, lstm_output
from ..ops.products import linear
from . import init
from .module import Module
from .parameter import Parameter

__all__ = ["GRUCell", "LSTMCell", "RNNCell", "RNNCellBase"]

State = tuple[Tensor, ...]  # (h,), or an LSTM's (h, c).

# A step gets the input and h, each already through its linear layer, and gives the next state.
Step = Callable[[Tensor, Tensor, State], State]


def _tanh_step(from_input: Tensor, from_hidden: Tensor, state: State) -> State:
    return (tanh(from_input + from_hidden),)


def _relu_step(from_input: Tensor, from_hidden: Tensor, state: State) -> State:
    return (relu(from_input + from_hidden),)


def _lstm_step(from_input: Tensor, from_hidden: Tensor, state: State) -> State:
    gates = lstm_gates(from_input + from_hidden)
    c = lstm_memory(gates, state[1])
    return lstm_output(gates, c), c


def _gru_step(from_input: Tensor, from_hidden: Tensor, state: State) -> State:
    reset_x, keep_x, new_x = from_input.chunk(3, 1)
    reset_h, keep_h, new_h = from_hidden.chunk(3, 1)
    candidate = tanh(new_x + sigmoid(reset_x + reset_h) * new_h)
    return ((state[0] - candidate) * sigmoid(keep_x + keep_h) + candidate,)


# Each kind's step, and how many blocks of `hidden_size` rows its weights have.
KINDS: dict[str, tuple[Step, int]] = {
    "RNN_TANH": (_tanh_step, 1),
    "RNN_RELU": (_relu_step, 1),
    "LSTM": (_lstm_step, 4),
    "GRU": (_gru_step, 3),
}


def plain_kind(nonlinearity: str, error: type[Exception]) -> str:
    if nonlinearity not in ("tanh", "relu"):
        raise error(f"nonlinearity must be 'tanh' or 'relu', not {nonlinearity!r}.")
    return f"RNN_{nonlinearity.upper()}"


class Recurrent(Module):
    """What the cells share with the layers that run over whole sequences."""

    input_size: int
    hidden_size: int

    def reset_parameters(self) -> None:
        bound = 1 / math.sqrt(self.hidden_size) if self.hidden_size else 0.0
        for parameter in self.parameters():
            init.uniform_(parameter, -bound, bound)

    def _check_features(self, input: Tensor) -> None:
        if input.shape[-1] != self.input_size:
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
            return tuple(input.new_zeros(shape) for shape in shapes)
        name, state = type(self).__name__, tuple(hx) if isinstance(hx, (tuple, list)) else (hx,)
        if len(state) != len(shapes):
            wanted = "a pair. Pass (h, c)" if len(shapes) == 2 else "one tensor, unlike an LSTM's"
            raise RuntimeError(f"{name}: the state is {wanted}.")
        require_tensors(name, *state)
        for part, shape in zip(state, shapes, strict=True):
            if part.shape != shape:
                raise RuntimeError(
                    f"{name}: for this input the state must have shape {shape}, which is "
                    f"{meaning}, but it has {tuple(part.shape)}. The last batch of an epoch may be "
                    "smaller than the others. To start from zeros, leave the state out."
                )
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
        shapes = [(*input.shape[:-1], self.hidden_size)] * (2 if kind == "LSTM" else 1)
        state = self._first_state(hx, input, shapes, "([batch,] hidden_size)")
        if input.ndim == 1:
            state = self._step(kind, input.unsqueeze(0), [x.unsqueeze(0) for x in state])
            return tuple(x.squeeze(0) for x in state)
        from_input = linear(input, self.weight_ih, self.bias_ih)
        return KINDS[kind][0](from_input, linear(state[0], self.weight_hh, self.bias_hh), state)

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
        super().__init__(input_size, hidden_size, bias, KINDS[self._kind][1], device, dtype)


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
