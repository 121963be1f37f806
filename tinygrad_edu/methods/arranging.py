"""The methods that make, fill, index and rearrange."""

from __future__ import annotations

import builtins
from collections.abc import Sequence
from typing import Any, Unpack, cast

from .. import ops
from ..core.tensor import Tensor
from ..devices import require_cpu
from ..ops import (
    broadcasting,
    creation,
    diagonals,
    filling,
    in_place as writes,
    indexing,
    memory,
    repeating,
    scattering,
    shapes,
    splitting,
)
from ..ops.arguments import Operand, Sizes
from ..ops.creation import Options
from ..ops.in_place import reshaping_in_place
from ..ops.spellings import deliver


class Arranging:
    # New tensors of the same dtype

    def new_tensor(self: Any, data: Any, **options: Unpack[Options]) -> Tensor:
        """`tensor`, with this tensor's dtype."""
        return ops.tensor(data, **creation.like(self, options))

    def new_full(
        self: Any, size: Sequence[builtins.int], fill_value: Operand, **options: Unpack[Options]
    ) -> Tensor:
        """`full`, with this tensor's dtype."""
        return ops.full(size, fill_value, **creation.like(self, options))

    def new_zeros(self: Any, *size: Sizes, **options: Unpack[Options]) -> Tensor:
        """`zeros`, with this tensor's dtype."""
        return ops.zeros(*size, **creation.like(self, options))

    def new_ones(self: Any, *size: Sizes, **options: Unpack[Options]) -> Tensor:
        """`ones`, with this tensor's dtype."""
        return ops.ones(*size, **creation.like(self, options))

    new_empty = new_zeros

    def new(self: Any, *args: Any, device: Any = None) -> Tensor:
        """`Tensor(...)`, with this tensor's dtype."""
        require_cpu(device)
        return creation.construct("new", self.dtype, args)

    # Taking another tensor's shape or dtype

    def _receive(self: Any, name: str, result: Tensor) -> Tensor:
        """Serve as the `out` of an op."""
        return cast(Tensor, deliver(name, result, self))

    def view_as(self: Any, other: Tensor) -> Tensor:
        """`view`, with the shape of `other`."""
        return shapes.view(self, other.shape)

    def reshape_as(self: Any, other: Tensor) -> Tensor:
        """`reshape`, with the shape of `other`."""
        return shapes.reshape(self, other.shape)

    def expand_as(self: Any, other: Tensor) -> Tensor:
        """`expand`, with the shape of `other`."""
        return broadcasting.expand(self, other.shape)

    def resize_as_(self: Any, other: Tensor) -> Tensor:
        """`resize_`, with the shape of `other`."""
        return memory.resize_(self, other.shape)

    def __reversed__(self: Any) -> Tensor:
        return ops.flip(self, 0)

    def split(self: Any, split_size: Any, dim: builtins.int = 0) -> tuple[Tensor, ...]:
        """Parts of the given size (the last may be smaller), or of each of the given sizes."""
        return ops.split(self, split_size, dim)

    @property
    def T(self: Any) -> Tensor:
        """The dims in the opposite order: for a matrix, its transpose."""
        return shapes.reverse_dims(self)

    @property
    def mT(self: Any) -> Tensor:
        """The last two dims swapped."""
        return shapes.transpose_matrices(self)

    # Ops

    __getitem__ = indexing.getitem
    __setitem__ = indexing.setitem
    contiguous = shapes.contiguous
    expand = broadcasting.expand
    sum_to_size = broadcasting.sum_to_size
    view = shapes.view
    broadcast_to = ops.broadcast_to
    clone = ops.clone
    flatten = ops.flatten
    permute = ops.permute
    ravel = ops.ravel
    reshape = ops.reshape
    squeeze = ops.squeeze
    t = ops.t
    transpose = ops.transpose
    unbind = ops.unbind
    unsqueeze = ops.unsqueeze
    argwhere = ops.argwhere
    chunk = ops.chunk
    diag = ops.diag
    diag_embed = ops.diag_embed
    diagflat = ops.diagflat
    diagonal = ops.diagonal
    diagonal_scatter = ops.diagonal_scatter
    dsplit = ops.dsplit
    flip = ops.flip
    fliplr = ops.fliplr
    flipud = ops.flipud
    gather = ops.gather
    hsplit = ops.hsplit
    index_select = ops.index_select
    masked_select = ops.masked_select
    moveaxis = ops.moveaxis
    movedim = ops.movedim
    narrow = ops.narrow
    narrow_copy = ops.narrow_copy
    nonzero = ops.nonzero
    repeat_interleave = ops.repeat_interleave
    roll = ops.roll
    rot90 = ops.rot90
    select = ops.select
    split_with_sizes = ops.split_with_sizes
    swapaxes = ops.swapaxes
    swapdims = ops.swapdims
    take = ops.take
    take_along_dim = ops.take_along_dim
    tensor_split = ops.tensor_split
    tile = ops.tile
    tril = ops.tril
    triu = ops.triu
    unflatten = ops.unflatten
    vsplit = ops.vsplit
    index_add = scattering.index_add
    index_add_ = scattering.index_add_
    index_copy = scattering.index_copy
    index_copy_ = scattering.index_copy_
    index_fill = scattering.index_fill
    index_fill_ = scattering.index_fill_
    index_put = scattering.index_put
    index_put_ = scattering.index_put_
    index_reduce = scattering.index_reduce
    index_reduce_ = scattering.index_reduce_
    masked_scatter = scattering.masked_scatter
    masked_scatter_ = scattering.masked_scatter_
    scatter = scattering.scatter
    scatter_ = scattering.scatter_
    scatter_add = scattering.scatter_add
    scatter_add_ = scattering.scatter_add_
    scatter_reduce = scattering.scatter_reduce
    scatter_reduce_ = scattering.scatter_reduce_
    put = scattering.put
    put_ = scattering.put_
    select_scatter = ops.select_scatter
    slice_scatter = ops.slice_scatter
    unfold = splitting.unfold
    resize = ops.reshape
    resize_as = reshape_as
    resize_ = memory.resize_
    tril_ = writes.in_place(ops.tril)
    triu_ = writes.in_place(ops.triu)
    repeat = repeating.repeat
    fill_diagonal_ = diagonals.fill_diagonal_
    copy_ = writes.copy_
    fill_ = writes.fill_
    zero_ = writes.zero_
    bernoulli = ops.bernoulli
    multinomial = ops.multinomial
    bernoulli_ = filling.bernoulli_
    cauchy_ = filling.cauchy_
    exponential_ = filling.exponential_
    geometric_ = filling.geometric_
    log_normal_ = filling.log_normal_
    normal_ = filling.normal_
    random_ = filling.random_
    uniform_ = filling.uniform_
    squeeze_ = reshaping_in_place(ops.squeeze, "SqueezeBackward3")
    swapaxes_ = reshaping_in_place(ops.swapaxes, "TransposeBackward1")
    swapdims_ = reshaping_in_place(ops.swapdims, "TransposeBackward1")
    t_ = reshaping_in_place(ops.t, "TBackward1")
    transpose_ = reshaping_in_place(ops.transpose, "TransposeBackward1")
    unsqueeze_ = reshaping_in_place(ops.unsqueeze, "UnsqueezeBackward1")
