"""Attention: each query takes an average of the values, weighted by how well their keys match."""

import math

from ...core import dtypes
from ...core.op import labelled
from ...core.tensor import Tensor
from ...ops import full
from ...ops.arguments import require_tensors
from ...ops.compare import only_where
from .dropping import dropout

__all__ = ["scaled_dot_product_attention"]

_NAME = "scaled_dot_product_attention"


def scaled_dot_product_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    *,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Tensor:
    """`softmax(query @ key.mT * scale + mask) @ value`, for shapes (..., positions, features).

    A bool mask is True where a query may look. `is_causal` hides later positions. A query that may
    look nowhere gives zeros. `enable_gqa` lets several heads of queries share one head of keys.
    """
    _check(query, key, value, attn_mask)
    if enable_gqa:
        key, value = _shared_between_heads(key, query), _shared_between_heads(value, query)
    causal = causal_mask(query.size(-2), key.size(-2), query.dtype) if is_causal else None
    if attn_mask is None:
        result = attention_weights(query, key, causal, dropout_p, scale) @ value
    else:
        mask = additive(~attn_mask if attn_mask.dtype is dtypes.bool_ else attn_mask, query.dtype)
        mask = mask if causal is None else causal + mask
        result = attend(query, key, value, mask, dropout_p, scale)
    return _as_pytorch_gives_it(result, query, key, value, dropout_p)


def attend(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: Tensor | None,
    dropout_p: float,
    scale: float | None = None,
) -> Tensor:
    """`attention_weights(...) @ value`, with zeros for a query that may look nowhere."""
    if mask is None:
        return attention_weights(query, key, None, dropout_p, scale) @ value
    sees = (mask != -math.inf).any(-1, keepdim=True)  # Softmax would turn a row of -inf into NaN.
    weights = attention_weights(query, key, only_where(mask, sees), dropout_p, scale)
    return only_where(weights @ value, sees)


def attention_weights(
    query: Tensor, key: Tensor, mask: Tensor | None, dropout_p: float, scale: float | None = None
) -> Tensor:
    """How much of each value each query takes."""
    # Without the scale, scores grow with the number of features and softmax saturates.
    scale = 1 / math.sqrt(query._array.shape[-1] or 1) if scale is None else scale
    scores = (query * scale) @ key.mT
    if mask is not None:
        pairs = zip(mask._array.shape[::-1], scores._array.shape[::-1], strict=False)
        if mask.ndim > scores.ndim or any(size not in (1, wanted) for size, wanted in pairs):
            raise RuntimeError(
                f"{_NAME}: the mask has shape {tuple(mask.shape)}, which does not broadcast to "
                f"(..., queries, keys) = {tuple(scores.shape)}. For padding, use "
                "mask[:, None, None, :]."
            )
        scores = scores + mask
    return dropout(scores.softmax(-1), dropout_p)


def causal_mask(queries: int, keys: int, dtype: dtypes.dtype | None) -> Tensor:
    """-inf above the diagonal, where a position would see a later one, and 0 elsewhere."""
    return full((queries, keys), -math.inf, dtype=dtype).triu(1)


def additive(mask: Tensor, dtype: dtypes.dtype) -> Tensor:
    """What to add to the scores: -inf where a bool mask is True. A float mask is that already."""
    if mask.dtype is dtypes.bool_:
        return full(mask.shape, 0.0, dtype=dtype).masked_fill(mask, -math.inf)
    return mask.to(dtype)


def _check(query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None) -> None:
    require_tensors(_NAME, query, key, value, *([] if mask is None else [mask]))
    q, k, v = query._array.shape, key._array.shape, value._array.shape
    if min(len(q), len(k), len(v)) < 2 or q[-1] != k[-1] or k[-2] != v[-2]:
        raise RuntimeError(
            f"{_NAME}: query, key and value must have shapes (..., L, E), (..., S, E) and "
            f"(..., S, any), but have {q}, {k} and {v}. Heads go before positions."
        )
    if mask is not None and mask.dtype not in (dtypes.bool_, dtypes.float32, query.dtype):
        raise RuntimeError(
            f"{_NAME}: the mask is {mask.dtype}, but must be bool, or {query.dtype} to be added "
            "to the scores. For a mask of ones and zeros, use mask.bool()."
        )


def _shared_between_heads(x: Tensor, query: Tensor) -> Tensor:
    repeats, rest = divmod(query.size(-3), x.size(-3))
    if rest:
        raise RuntimeError(
            f"{_NAME}: {query.size(-3)} heads of queries cannot share {x.size(-3)} heads of keys "
            "or values equally. Make the first number a multiple of the second."
        )
    return x.repeat_interleave(repeats, -3)


def _as_pytorch_gives_it(
    result: Tensor, query: Tensor, key: Tensor, value: Tensor, dropout_p: float
) -> Tensor:
    """Where PyTorch uses one fused op, the result is laid out in memory as the query is. Programs
    count on that when they `view` it, and it decides the order in which dropout draws."""
    q, k, v, strides = query._array.shape, key._array.shape, value._array.shape, query.stride()
    alike = q[:2] == k[:2] == v[:2] and result._array.shape == q
    if dropout_p or len(q) != 4 or not alike or strides[-1] != 1:
        return labelled(result, "UnsafeViewBackward0" if result.ndim > 2 else "MmBackward0")
    order = sorted(range(4), key=lambda d: -strides[d])
    if order != sorted(order):
        result = result.permute(order).contiguous().permute([order.index(d) for d in range(4)])
    result._view = None  # It is a view only of a temporary that no one else has.
    return labelled(result, "ScaledDotProductFlashAttentionForCpuBackward0")
