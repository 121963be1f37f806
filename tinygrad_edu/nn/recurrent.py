"""RNN, LSTM and GRU: a cell's step, taken along whole sequences and through several layers.

Inside, all sequences are packed (see `PackedSequence`). Those of equal length are the easy case,
in which every step has the whole batch.
"""

import warnings
from typing import Any

from ..core import dtypes
from ..core.op import labelled
from ..core.tensor import Tensor
from ..ops import cat, empty, stack, tensor
from ..ops.arguments import require_tensors
from ..ops.cells import CELLS
from ..ops.products import linear
from ..ops.recurrence import run_layer
from .cells import Recurrent, State, plain_kind
from .functional import dropout
from .parameter import Parameter
from .utils.rnn import PackedSequence

__all__ = ["GRU", "LSTM", "RNN", "RNNBase"]


class RNNBase(Recurrent):
    """`output, state = layer(input, state)`, for an input of shape (steps, batch, input_size).

    The output is the last layer's h at every step. The state is every layer's at the last step.
    """

    def __init__(
        self,
        mode: str,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        bias: bool = True,
        batch_first: bool = False,
        dropout: float = 0.0,
        bidirectional: bool = False,
        proj_size: int = 0,
        device: Any = None,
        dtype: dtypes.dtype | None = None,
    ) -> None:
        super().__init__()
        self.mode, self.input_size, self.hidden_size = mode, input_size, hidden_size
        self.num_layers, self.bias, self.batch_first = num_layers, bias, batch_first
        self.dropout, self.bidirectional, self.proj_size = float(dropout), bidirectional, proj_size
        self._check_options()
        self._directions = ["", "_reverse"] if bidirectional else [""]
        self._all_weights: list[list[str]] = []  # The names, for each layer and direction.
        for layer in range(num_layers):
            for direction in self._directions:
                shapes = {f"{k}_l{layer}{direction}": v for k, v in self._shapes(layer).items()}
                for name, shape in shapes.items():
                    setattr(self, name, Parameter(empty(shape, device=device, dtype=dtype)))
                self._all_weights.append(list(shapes))
        self.reset_parameters()

    def _check_options(self) -> None:
        name = type(self).__name__
        if self.mode not in CELLS:
            raise ValueError(f"{name}: mode must be one of {list(CELLS)}, not {self.mode!r}.")
        for option in "input_size", "hidden_size", "num_layers":
            if getattr(self, option) <= 0:
                raise ValueError(f"{name}: {option} must be above 0, not {getattr(self, option)}.")
        if not 0 <= self.dropout <= 1:
            raise ValueError(f"{name}: dropout is a probability, so it cannot be {self.dropout}.")
        if self.proj_size and not (self.mode == "LSTM" and 0 < self.proj_size < self.hidden_size):
            raise ValueError(f"{name}: proj_size is for an LSTM, and must be below hidden_size.")
        if self.dropout and self.num_layers == 1:
            warnings.warn(
                f"{name}: dropout acts between layers, so with num_layers=1 it does nothing. "
                "Apply nn.Dropout to the output instead.",
                stacklevel=4,
            )

    def _shapes(self, layer: int) -> dict[str, tuple[int, ...]]:
        rows, width = CELLS[self.mode].blocks * self.hidden_size, self.proj_size or self.hidden_size
        inputs = width * len(self._directions) if layer else self.input_size
        shapes: dict[str, tuple[int, ...]] = dict(weight_ih=(rows, inputs), weight_hh=(rows, width))
        if self.bias:
            shapes.update(bias_ih=(rows,), bias_hh=(rows,))
        if self.proj_size:
            shapes.update(weight_hr=(width, self.hidden_size))
        return shapes

    @property
    def _flat_weights_names(self) -> list[str]:
        return [name for names in self._all_weights for name in names]

    @property
    def _flat_weights(self) -> list[Parameter]:
        return [getattr(self, name) for name in self._flat_weights_names]

    @property
    def all_weights(self) -> list[list[Parameter]]:
        """The parameters of each layer and direction."""
        return [[getattr(self, name) for name in names] for names in self._all_weights]

    def flatten_parameters(self) -> None:
        """Does nothing: it arranges memory for a GPU."""

    def forward(self, input: Tensor | PackedSequence, hx: Any = None) -> tuple[Any, Any]:
        output: Tensor | PackedSequence
        if isinstance(input, PackedSequence):
            output, state = self._on_packed(input, hx)
        else:
            output, state = self._on_padded(input, hx)
        return output, state if self.mode == "LSTM" else state[0]

    def _on_packed(self, input: PackedSequence, hx: Any) -> tuple[PackedSequence, State]:
        counts = input.batch_sizes.tolist()
        self._check_input(input.data, (2,), RuntimeError)
        state = _reordered(self._start(hx, input.data, counts[0]), input.sorted_indices)
        data, state = self._through_layers(input.data, counts, state)
        return input._replace(data=labelled(data, "CatBackward0")), _reordered(
            state, input.unsorted_indices
        )

    def _on_padded(self, input: Tensor, hx: Any) -> tuple[Tensor, State]:
        self._check_input(input, (2, 3), ValueError)
        if input.ndim == 2:  # One sequence, with no batch dim.
            state = tuple(x.unsqueeze(1) for x in self._start(hx, input))
            output, state = self._on_equal_lengths(input.unsqueeze(1), state)
            return output.squeeze(1), tuple(x.squeeze(1) for x in state)
        input = input.transpose(0, 1) if self.batch_first else input
        output, state = self._on_equal_lengths(input, self._start(hx, input, input.shape[1]))
        if self.batch_first:
            label = "TransposeBackward0" if self._fused(input) else "TransposeBackward1"
            output = labelled(output.transpose(0, 1), label)
        return output, state

    def _on_equal_lengths(self, input: Tensor, state: State) -> tuple[Tensor, State]:
        steps, batch, _ = input.shape
        if not steps:
            raise RuntimeError(f"{type(self).__name__}: the sequences have no steps.")
        data, state = self._through_layers(input.flatten(0, 1), [batch] * steps, state)
        output = data.view(steps, batch, data.shape[1])
        output._view = None  # It is a view only of a temporary that no one else has.
        label = "MkldnnRnnLayerBackward0" if self._fused(input) else "StackBackward0"
        return labelled(output, "CatBackward0" if self.bidirectional else label), state

    def _fused(self, input: Tensor) -> bool:
        """Whether PyTorch would run a layer as one op, which changes the name in `grad_fn`."""
        return self.mode == "LSTM" and not self.proj_size and input.dtype is dtypes.float32

    def _check_input(self, input: Tensor, ranks: tuple[int, ...], error: type[Exception]) -> None:
        name, dtype = type(self).__name__, getattr(self, self._all_weights[0][0]).dtype
        require_tensors(name, input)
        if input.ndim not in ranks:
            dims = "batch, steps" if self.batch_first else "steps, batch"
            raise error(
                f"{name}: the sequences must have shape ({dims}, input_size), or (steps, "
                f"input_size) for just one, but the input has {tuple(input.shape)}."
            )
        if input.dtype is not dtype:
            raise ValueError(
                f"{name}: the input is {input.dtype} and the weights are {dtype}. Convert it with "
                f".to({dtype}), or if it holds token numbers, put nn.Embedding first."
            )
        self._check_features(input)

    def _start(self, hx: Any, input: Tensor, *batch: int) -> State:
        widths = [self.proj_size or self.hidden_size] + [self.hidden_size] * (self.mode == "LSTM")
        shapes = [(len(self._all_weights), *batch, width) for width in widths]
        meaning = "(layers * directions, [batch,] hidden_size) whatever batch_first says"
        return self._first_state(hx, input, shapes, meaning)

    def _through_layers(
        self, data: Tensor, counts: list[int], first: State
    ) -> tuple[Tensor, State]:
        lasts: list[State] = []
        for layer in range(self.num_layers):
            if layer:
                data = dropout(data, self.dropout, self.training)
            outputs = []
            for direction in self._directions:
                state = tuple(x[len(lasts)] for x in first)
                output, last = self._through_time(data, counts, state, layer, direction)
                outputs.append(output)
                lasts.append(last)
            data = cat(outputs, 1) if self.bidirectional else outputs[0]
        return data, tuple(stack(parts) for parts in zip(*lasts, strict=True))

    def _through_time(
        self, data: Tensor, counts: list[int], state: State, layer: int, direction: str
    ) -> tuple[Tensor, State]:
        """One layer in one direction. Step t has the first `counts[t]` sequences of the batch."""
        names = "weight_ih", "bias_ih", "weight_hh", "bias_hh", "weight_hr"
        found: list[Any] = [getattr(self, f"{x}_l{layer}{direction}", None) for x in names]
        weight_ih, bias_ih, weight_hh, bias_hh, weight_hr = found
        # The input's share does not depend on the state, so one product serves all the steps.
        from_inputs = linear(data, weight_ih, bias_ih)
        bias = weight_hh.new_zeros(len(weight_hh)) if bias_hh is None else bias_hh
        if weight_hr is not None:
            # Run on h before it is narrowed. The first h is narrow already, so it joins the input.
            rows = tensor(_first_rows(counts, bool(direction)), dtype=dtypes.int64)
            from_inputs = from_inputs.index_add(0, rows, linear(state[0], weight_hh))
            weight_hh, state = weight_hh @ weight_hr, (state[1].new_zeros(state[1].shape), state[1])
        inputs = from_inputs, weight_hh, bias, *state
        output, last = run_layer(self.mode, inputs, tuple(counts), bool(direction))
        if weight_hr is None:
            return output, tuple(last)
        return linear(output, weight_hr), (linear(last[0], weight_hr), last[1])

    def extra_repr(self) -> str:
        return self._sizes_and(
            proj_size=0, num_layers=1, bias=True, batch_first=False, dropout=0, bidirectional=False
        )


def _first_rows(counts: list[int], reverse: bool) -> list[int]:
    """The row of packed data at which each sequence begins."""
    rows, start = list(range(counts[0])), 0
    for count in counts if reverse else ():
        rows[:count] = range(start, start + count)
        start += count
    return rows


def _reordered(state: State, order: Tensor | None) -> State:
    return state if order is None else tuple(x.index_select(1, order) for x in state)


class RNN(RNNBase):
    """`RNNCell` along sequences. See `RNNBase` for the shapes and the other options."""

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        nonlinearity: str = "tanh",
        *args: Any,
        **options: Any,
    ) -> None:
        mode = plain_kind(nonlinearity, ValueError)
        super().__init__(mode, input_size, hidden_size, num_layers, *args, **options)
        self.nonlinearity = nonlinearity


class LSTM(RNNBase):
    """`LSTMCell` along sequences, with the state (h, c). `proj_size` narrows h at each step."""

    def __init__(self, input_size: int, hidden_size: int, *args: Any, **options: Any) -> None:
        super().__init__("LSTM", input_size, hidden_size, *args, **options)


class GRU(RNNBase):
    """`GRUCell` along sequences. See `RNNBase` for the shapes and the options."""

    def __init__(self, input_size: int, hidden_size: int, *args: Any, **options: Any) -> None:
        super().__init__("GRU", input_size, hidden_size, *args, **options)
