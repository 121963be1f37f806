"""Cutting a product with a very long inner dim into blocks that stay in the cache."""

from ..building import Builder
from ..program import Value, redefine

_BLOCK = 512
_FITS_IN_CACHE = 1 << 19  # Elements.


def split_if_long(product: Value) -> None:
    a, b = product.args
    if product.ndim != 2 or a.size + b.size < _FITS_IN_CACHE or min(product.shape) < 8:
        return
    (rows, depth), columns, build = a.shape, b.shape[1], Builder()
    blocks, cut = depth // _BLOCK, depth - depth % _BLOCK
    if blocks < 4 or 4 * product.size > _BLOCK * (rows + columns):  # The partial sums need room.
        return

    def parts(stretch: slice) -> tuple[Value, Value]:
        return build.index(a, (slice(None), stretch)), build.index(b, (stretch,))

    left, right = parts(slice(cut))
    left = build.transpose(build.reshape(left, (rows, blocks, _BLOCK)), (1, 0, 2))
    partial = build.matmul(left, build.reshape(right, (blocks, _BLOCK, columns)))
    total = build.reduce("sum", partial, (0,), False)
    if cut < depth:
        rest = build.matmul(*parts(slice(cut, None)))
        total = build.elementwise("add", [total, rest], total.dtype)
    redefine(product, total)
