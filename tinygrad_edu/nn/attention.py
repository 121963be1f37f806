"""Multi-head attention."""

import contextlib
import enum
from typing import Any

from ..core import dtypes
from ..core.op import labelled
from ..core.tensor import Tensor
from ..ops import cat, empty
from ..ops.arguments import require_tensors
from ..ops.products import linear
from . import init
from .functional import pad
from .functional.attention import additive, attend, attention_weights
from .linear import Linear
from .module import Module
from .parameter import Parameter

__all__ = ["MultiheadAttention"]


SDPBackend = enum.Enum(
    "SDPBackend", "MATH FLASH_ATTENTION EFFICIENT_ATTENTION CUDNN_ATTENTION", start=0
)
SDPBackend.__doc__ = "The names of PyTorch's ways to compute attention, for `sdpa_kernel`."


def sdpa_kernel(backends: Any, set_priority: bool = False) -> contextlib.nullcontext[None]:
    """Chooses among PyTorch's ways to compute attention. Here there is one."""
    return contextlib.nullcontext()


class NonDynamicallyQuantizableLinear(Linear):
    """`Linear`, under the name that PyTorch prints for an attention layer's last step."""


class MultiheadAttention(Module):
    """Project queries, keys and values, attend in `num_heads` slices of them, and mix the results.

    Inputs have shape (positions, batch, features), unless `batch_first` swaps the first two.
    """

    in_proj_weight: Parameter  # The next three in one, where they have the same shape.
    q_proj_weight: Parameter
    k_proj_weight: Parameter
    v_proj_weight: Parameter
    in_proj_bias: Parameter | None
    bias_k: Parameter | None
    bias_v: Parameter | None

    def __init__(
        self,
        embed_dim: int,
        num_heads: int,
        dropout: float = 0.0,
        bias: bool = True,
        add_bias_kv: bool = False,
        add_zero_attn: bool = False,
        kdim: int | None = None,
        vdim: int | None = None,
        batch_first: bool = False,
        device: Any = None,
        dtype: dtypes.dtype | None = None,
    ) -> None:
        super().__init__()
        if embed_dim <= 0 or num_heads <= 0 or embed_dim % num_heads:
            raise (ValueError if min(embed_dim, num_heads) <= 0 else AssertionError)(
                f"MultiheadAttention: {embed_dim} features cannot be shared equally between "
                f"{num_heads} heads. Make embed_dim a positive multiple of num_heads."
            )
        self.embed_dim, self.kdim, self.vdim = embed_dim, kdim or embed_dim, vdim or embed_dim
        self.num_heads, self.head_dim = num_heads, embed_dim // num_heads
        self.dropout, self.batch_first, self.add_zero_attn = dropout, batch_first, add_zero_attn
        self._qkv_same_embed_dim = same = self.kdim == self.vdim == embed_dim
        for name, wanted, shape in [
            ("in_proj_weight", same, (3 * embed_dim, embed_dim)),
            ("q_proj_weight", not same, (embed_dim, embed_dim)),
            ("k_proj_weight", not same, (embed_dim, self.kdim)),
            ("v_proj_weight", not same, (embed_dim, self.vdim)),
            ("in_proj_bias", bias, (3 * embed_dim,)),
            ("bias_k", add_bias_kv, (1, 1, embed_dim)),
            ("bias_v", add_bias_kv, (1, 1, embed_dim)),
        ]:
            parameter = Parameter(empty(shape, device=device, dtype=dtype)) if wanted else None
            self.register_parameter(name, parameter)
        self.out_proj = NonDynamicallyQuantizableLinear(embed_dim, embed_dim, bias, device, dtype)
        self._reset_parameters()

    def _reset_parameters(self) -> None:
        separate = [self.q_proj_weight, self.k_proj_weight, self.v_proj_weight]
        for weight in [self.in_proj_weight] if self._qkv_same_embed_dim else separate:
            init.xavier_uniform_(weight)
        if self.in_proj_bias is not None:
            init.zeros_(self.in_proj_bias)
            init.zeros_(self.out_proj.bias)
        for extra in self.bias_k, self.bias_v:
            if extra is not None:
                init.xavier_normal_(extra)

    def forward(
        self,
        query: Tensor,
        key: Tensor,
        value: Tensor,
        key_padding_mask: Tensor | None = None,
        need_weights: bool = True,
        attn_mask: Tensor | None = None,
        average_attn_weights: bool = True,
        is_causal: bool = False,
    ) -> tuple[Tensor, Tensor | None]:
        """The result and the attention weights. Here a bool mask is True where NOT to look."""
        self._check_inputs(query, key, value)
        if is_causal and attn_mask is None:
            raise RuntimeError(
                "MultiheadAttention: is_causal only describes attn_mask, so pass that too. "
                "nn.Transformer.generate_square_subsequent_mask(length) makes one."
            )
        q, k, v = self._project(query, key, value)
        mask = self._one_mask(attn_mask, key_padding_mask, q, k.shape[2], query.ndim == 3)
        k, v = self._with_extras(k, self.bias_k), self._with_extras(v, self.bias_v)
        if mask is not None and mask.shape[-1] < k.shape[2]:
            mask = pad(mask, (0, k.shape[2] - mask.shape[-1]))
        dropout_p, weights = self.dropout if self.training else 0.0, None
        if need_weights:
            weights = attention_weights(q, k, mask, dropout_p)
            heads = weights @ v
            weights = weights.mean(1) if average_attn_weights else weights.view(weights.shape)
        else:
            heads = attend(q, k, v, mask, dropout_p)
        # Positions come first in memory, as in PyTorch, so that a later dropout draws alike.
        joined = heads.permute(2, 0, 1, 3).flatten(2)
        output = labelled(linear(joined, self.out_proj.weight, self.out_proj.bias), "ViewBackward0")
        if query.ndim == 2:
            return output.squeeze(1), None if weights is None else weights.squeeze(0)
        return output.transpose(0, 1) if self.batch_first else output, weights

    def _project(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        """The queries, keys and values of each head."""
        weights: tuple[Tensor, ...] = self.q_proj_weight, self.k_proj_weight, self.v_proj_weight
        if self._qkv_same_embed_dim:
            if inputs[0] is inputs[1] is inputs[2]:  # Self-attention needs only one product.
                all_three = linear(inputs[0], self.in_proj_weight, self.in_proj_bias)
                return self._split_heads(all_three).chunk(3, 1)
            weights = self.in_proj_weight.chunk(3)
        biases = [None] * 3 if self.in_proj_bias is None else self.in_proj_bias.chunk(3)
        return tuple(map(self._split_heads, map(linear, inputs, weights, biases)))

    def _split_heads(self, x: Tensor) -> Tensor:
        """To shape (batch, heads, positions, head_dim)."""
        *leading, features = x._array.shape
        heads = x.view(*leading, features // self.head_dim, self.head_dim)
        if x.ndim == 2:
            return heads.transpose(0, 1).unsqueeze(0)
        return heads.transpose(1, 2) if self.batch_first else heads.permute(1, 2, 0, 3)

    def _with_extras(self, x: Tensor, learned: Tensor | None) -> Tensor:
        """Keys or values, with the positions that `add_bias_kv` and `add_zero_attn` append."""
        if learned is not None:
            x = cat([x, learned.view(self.num_heads, 1, -1).expand(len(x), -1, -1, -1)], 2)
        return pad(x, (0, 0, 0, 1)) if self.add_zero_attn else x

    def _one_mask(
        self, pairs: Tensor | None, padding: Tensor | None, q: Tensor, keys: int, batched: bool
    ) -> Tensor | None:
        """Both masks, as one to add to scores of shape (batch, heads, queries, keys)."""
        batch, heads, queries, _ = q.shape
        if pairs is not None:
            shapes = [(queries, keys), (batch * heads, queries, keys)]
            meaning = "(queries, keys) or (batch * heads, queries, keys)"
            _check_mask("attn_mask", pairs, shapes, meaning, RuntimeError)
            pairs = additive(
                pairs.unflatten(0, (batch, heads)) if pairs.ndim == 3 else pairs, q.dtype
            )
        if padding is None:
            return pairs
        shapes = [(batch, keys) if batched else (keys,)]
        _check_mask("key_padding_mask", padding, shapes, "([batch,] keys)", AssertionError)
        padding = additive(padding.reshape(batch, 1, 1, keys), q.dtype)
        return padding if pairs is None else pairs + padding

    def _check_inputs(self, query: Tensor, key: Tensor, value: Tensor) -> None:
        require_tensors("MultiheadAttention", query, key, value)
        q, k, v = query._array.shape, key._array.shape, value._array.shape
        batch, features = 0 if self.batch_first else 1, (self.embed_dim, self.kdim, self.vdim)
        error: type[Exception] = AssertionError
        if not (len(q) == len(k) == len(v) and len(q) in (2, 3)):
            problem = "They must all be 3-d, or all 2-d for a single sequence"
        elif (q[-1], k[-1], v[-1]) != features:
            problem = f"Their last dims must have sizes {features}"
            error = AssertionError if q[-1] != self.embed_dim else RuntimeError
        elif k[:-1] != v[:-1]:
            problem = "There must be one value for each key"
        elif len(q) == 3 and q[batch] != k[batch]:
            problem = (
                f"With batch_first={self.batch_first}, dim {batch} is the batch and must match"
            )
            error = RuntimeError
        else:
            return
        raise error(
            f"MultiheadAttention: query, key and value have shapes {q}, {k} and {v}. {problem}."
        )


def _check_mask(
    name: str, mask: Tensor, shapes: list[Any], meaning: str, error: type[Exception]
) -> None:
    require_tensors("MultiheadAttention", mask)
    if mask.dtype is not dtypes.bool_ and not mask.is_floating_point():
        raise AssertionError(
            f"MultiheadAttention: {name} is {mask.dtype}. Make it bool, True where attention is "
            "forbidden, or float, to be added to the scores."
        )
    if mask.shape not in shapes:
        raise error(
            f"MultiheadAttention: {name} has shape {tuple(mask.shape)}, but must have {meaning}, "
            f"which is {' or '.join(map(str, shapes))} here. If those sizes are not what you "
            "meant, check batch_first."
        )
