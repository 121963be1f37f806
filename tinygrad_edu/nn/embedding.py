"""Layers that learn a vector for each word, or for anything else that has a number."""

from typing import Any, Self

from ..core import dtypes
from ..core.tensor import Tensor
from ..ops import empty
from ..ops.arguments import require_tensors
from . import functional as F, init
from .functional.lookup import padding_row, refuse_sparse
from .module import Module
from .parameter import Parameter

__all__ = ["Embedding", "EmbeddingBag"]


class _Table(Module):
    """What the two layers share: the weight, and the options for reading its rows."""

    def __init__(
        self,
        num_embeddings: int,
        embedding_dim: int,
        padding_idx: int | None = None,
        max_norm: float | None = None,
        norm_type: float = 2.0,
        scale_grad_by_freq: bool = False,
        sparse: bool = False,
        _weight: Tensor | None = None,
        _freeze: bool = False,
        device: Any = None,
        dtype: dtypes.dtype | None = None,
    ) -> None:
        super().__init__()
        refuse_sparse(type(self).__name__, sparse)
        self.num_embeddings, self.embedding_dim = shape = num_embeddings, embedding_dim
        self.padding_idx = padding_row(padding_idx, num_embeddings)
        self.max_norm, self.norm_type = max_norm, norm_type
        self.scale_grad_by_freq, self.sparse = scale_grad_by_freq, sparse
        weight = empty(shape, device=device, dtype=dtype) if _weight is None else _weight
        if weight.shape != shape:
            raise AssertionError(f"_weight must have shape {shape}, not {tuple(weight.shape)}.")
        self.weight = Parameter(weight, requires_grad=not _freeze)
        if _weight is None:
            self.reset_parameters()

    @classmethod
    def from_pretrained(
        cls, embeddings: Tensor, freeze: bool = True, *args: Any, **options: Any
    ) -> Self:
        """A layer whose weight is `embeddings`. Other options follow as in the constructor."""
        require_tensors("from_pretrained", embeddings)
        if embeddings.ndim != 2:
            raise AssertionError(
                "from_pretrained: needs a matrix with one row per index, but the shape is "
                f"{tuple(embeddings.shape)}."
            )
        layer = cls(*embeddings.shape, *args, _weight=embeddings, **options)  # type: ignore[misc]
        layer.weight.requires_grad = not freeze
        return layer

    def reset_parameters(self) -> None:
        """Draw new normal rows, with zeros at `padding_idx`."""
        init.normal_(self.weight)
        if self.padding_idx is not None:
            init.zeros_(self.weight.detach()[self.padding_idx])

    def _changed(self, **defaults: Any) -> str:
        """The options that differ from their defaults, as the constructor takes them."""
        changed = [name for name, default in defaults.items() if getattr(self, name) != default]
        return "".join(f", {name}={getattr(self, name)!r}" for name in changed)


class Embedding(_Table):
    """A table with one learned row for each index from 0 to `num_embeddings - 1`."""

    def forward(self, input: Tensor) -> Tensor:
        options = self.max_norm, self.norm_type, self.scale_grad_by_freq, self.sparse
        return F.embedding(input, self.weight, self.padding_idx, *options)

    def extra_repr(self) -> str:
        return f"{self.num_embeddings}, {self.embedding_dim}" + self._changed(
            padding_idx=None, max_norm=None, norm_type=2, scale_grad_by_freq=False
        )


class EmbeddingBag(_Table):
    """`Embedding`, then the "sum", "mean" or "max" over each bag of indices."""

    def __init__(
        self,
        num_embeddings: int,
        embedding_dim: int,
        max_norm: float | None = None,
        norm_type: float = 2.0,
        scale_grad_by_freq: bool = False,
        mode: str = "mean",
        sparse: bool = False,
        _weight: Tensor | None = None,
        include_last_offset: bool = False,
        padding_idx: int | None = None,
        device: Any = None,
        dtype: dtypes.dtype | None = None,
    ) -> None:
        options = padding_idx, max_norm, norm_type, scale_grad_by_freq, sparse, _weight
        super().__init__(num_embeddings, embedding_dim, *options, device=device, dtype=dtype)
        self.mode, self.include_last_offset = mode, include_last_offset

    def forward(
        self, input: Tensor, offsets: Tensor | None = None, per_sample_weights: Tensor | None = None
    ) -> Tensor:
        options = self.max_norm, self.norm_type, self.scale_grad_by_freq, self.mode, self.sparse
        bags = per_sample_weights, self.include_last_offset, self.padding_idx
        return F.embedding_bag(input, self.weight, offsets, *options, *bags)

    def extra_repr(self) -> str:
        return f"{self.num_embeddings}, {self.embedding_dim}" + self._changed(
            max_norm=None, norm_type=2, scale_grad_by_freq=False, mode=None, padding_idx=None
        )
