"""Pruning: before each forward, `weight` is set to `weight_orig * weight_mask`."""

from collections.abc import Iterable
from typing import Any, TypeVar

from ... import ops
from ...core.tensor import Tensor
from ..module import Module

Layer = TypeVar("Layer", bound=Module)
Amount = int | float  # A number of things to prune, or a share of them.


class BasePruningMethod:
    """A subclass defines `compute_mask`. An instance is the hook that applies the mask."""

    PRUNING_TYPE = "unstructured"  # Or "structured", for whole slices along `dim`, or "global".
    _tensor_name: str
    dim: int

    def compute_mask(self, t: Tensor, default_mask: Tensor) -> Tensor:
        """`default_mask`, with zeros where `t` is to be pruned."""
        raise NotImplementedError(f"{type(self).__name__} has no compute_mask method.")

    def __call__(self, module: Module, inputs: Any) -> None:
        name = self._tensor_name
        setattr(module, name, getattr(module, name + "_mask") * getattr(module, name + "_orig"))

    def _narrowed(self, scores: Tensor, mask: Tensor) -> Tensor:
        """The mask after one more round, which looks only at what earlier rounds have left."""
        left: Any = ...
        if self.PRUNING_TYPE == "unstructured":
            left = mask == 1
        elif self.PRUNING_TYPE == "structured":
            left = (slice(None),) * (self.dim % mask.ndim) + (_slices(mask, self.dim).any(1),)
        mask = mask.clone()
        mask[left] = self.compute_mask(scores[left], mask[left]).to(mask.dtype)
        return mask

    @classmethod
    def apply(
        cls,
        module: Module,
        name: str,
        *args: Any,
        importance_scores: Tensor | None = None,
        **options: Any,
    ) -> "BasePruningMethod":
        """Prune the parameter called `name`, by its own values or by `importance_scores`."""
        method, weight, key = cls(*args, **options), getattr(module, name), _hook_key(module, name)
        method._tensor_name = name
        scores = (weight if importance_scores is None else importance_scores).detach()
        if key is None:
            mask = method.compute_mask(scores, ops.ones_like(weight))
            module.register_parameter(name + "_orig", weight)
            delattr(module, name)
        else:
            mask = method._narrowed(scores, getattr(module, name + "_mask"))
            earlier: Any = module._forward_pre_hooks.pop(key)
            method = PruningContainer(*earlier if isinstance(earlier, list) else [earlier], method)
        module.register_buffer(name + "_mask", mask)
        module.register_forward_pre_hook(method)
        method(module, ())
        return method


class PruningContainer(BasePruningMethod, list[BasePruningMethod]):
    """The methods that have pruned one parameter, in order."""

    def __init__(self, *methods: BasePruningMethod) -> None:
        self.extend(methods)
        self._tensor_name = methods[0]._tensor_name


def _slices(x: Tensor, dim: int) -> Tensor:
    """One row for each slice along `dim`."""
    if x.ndim < 2:
        raise ValueError("Structured pruning needs two dims or more. Prune a bias unstructured.")
    return x.movedim(dim, 0).flatten(1)


def _count(amount: Amount, total: int) -> int:
    if not 0 <= amount <= (1 if isinstance(amount, float) else total):
        raise ValueError(
            f"prune: amount is a share from 0.0 to 1.0 or a count up to {total}, not {amount}."
        )
    return round(amount * total) if isinstance(amount, float) else amount


class L1Unstructured(BasePruningMethod):
    """Prunes the elements that are nearest to zero."""

    def __init__(self, amount: Amount) -> None:
        self.amount = amount

    def _worth(self, t: Tensor) -> Tensor:
        return t.abs()

    def compute_mask(self, t: Tensor, default_mask: Tensor) -> Tensor:
        mask = default_mask.clone(memory_format=ops.contiguous_format)
        if count := _count(self.amount, t.numel()):
            mask.view(-1)[self._worth(t).flatten().topk(count, largest=False).indices] = 0
        return mask


class RandomUnstructured(L1Unstructured):
    """Prunes elements at random."""

    def _worth(self, t: Tensor) -> Tensor:
        return -ops.rand_like(t)


class LnStructured(BasePruningMethod):
    """Prunes the slices along `dim` that have the smallest `n`-norms."""

    PRUNING_TYPE = "structured"

    def __init__(self, amount: Amount, n: float, dim: int = -1) -> None:
        self.amount, self.n, self.dim = amount, n, dim

    def _worth(self, slices: Tensor) -> Tensor:
        return slices.norm(self.n, 1)

    def compute_mask(self, t: Tensor, default_mask: Tensor) -> Tensor:
        slices, mask = _slices(t, self.dim), default_mask.clone()
        if count := _count(self.amount, len(slices)):
            mask.index_fill_(self.dim, self._worth(slices).topk(count, largest=False).indices, 0)
        return mask


class RandomStructured(LnStructured):
    """Prunes slices along `dim` at random."""

    def __init__(self, amount: Amount, dim: int = -1) -> None:
        self.amount, self.dim = amount, dim

    def _worth(self, slices: Tensor) -> Tensor:
        return ops.rand(len(slices))


class CustomFromMask(BasePruningMethod):
    """Prunes where `mask` is zero."""

    PRUNING_TYPE = "global"

    def __init__(self, mask: Tensor) -> None:
        self.mask = mask

    def compute_mask(self, t: Tensor, default_mask: Tensor) -> Tensor:
        if self.mask.shape != t.shape:
            raise AssertionError(f"prune: the mask is {self.mask.shape}, the weight {t.shape}.")
        return default_mask * self.mask.to(default_mask.dtype)


def _as_function(method: type[BasePruningMethod]) -> Any:
    def prune(module: Layer, name: str, *args: Any, **options: Any) -> Layer:
        method.apply(module, name, *args, **options)
        return module

    prune.__doc__ = method.__doc__
    return prune


l1_unstructured = _as_function(L1Unstructured)
random_unstructured = _as_function(RandomUnstructured)
ln_structured = _as_function(LnStructured)
random_structured = _as_function(RandomStructured)
custom_from_mask = _as_function(CustomFromMask)


def identity(module: Layer, name: str) -> Layer:
    """Add the mask but prune nothing, as is needed before loading a pruned model's state."""
    CustomFromMask.apply(module, name, ops.ones_like(getattr(module, name)))
    return module


def global_unstructured(
    parameters: Iterable[tuple[Module, str]],
    pruning_method: type[BasePruningMethod],
    importance_scores: dict[tuple[Module, str], Tensor] | None = None,
    **options: Any,
) -> None:
    """Prune several parameters as if they were one, so that some lose more than others."""
    method, pairs = pruning_method(**options), [(module, name) for module, name in parameters]
    if method.PRUNING_TYPE != "unstructured":
        raise TypeError("global_unstructured needs an unstructured method, as L1Unstructured is.")
    scores = [(importance_scores or {}).get(pair, getattr(*pair)).detach() for pair in pairs]
    masks = [
        getattr(module, name + "_mask", ops.ones_like(x))
        for (module, name), x in zip(pairs, scores, strict=True)
    ]
    mask = method._narrowed(*(ops.cat([x.flatten() for x in xs]) for xs in (scores, masks)))
    for pair, x, part in zip(pairs, scores, mask.split([x.numel() for x in scores]), strict=True):
        CustomFromMask.apply(*pair, part.view_as(x))


def _hook_key(module: Module, name: str) -> int | None:
    hooks = module._forward_pre_hooks.items()
    return next((key for key, hook in hooks if getattr(hook, "_tensor_name", None) == name), None)


def remove(module: Layer, name: str) -> Layer:
    """Make the parameter an ordinary one again. Its zeros stay, until training changes them."""
    key = _hook_key(module, name)
    if key is None:
        raise ValueError(f"prune.remove: {name!r} of this {type(module).__name__} is not pruned.")
    weight = getattr(module, name + "_orig")
    weight.data = weight.data * getattr(module, name + "_mask")
    del module._forward_pre_hooks[key]
    for suffix in "", "_orig", "_mask":
        delattr(module, name + suffix)
    module.register_parameter(name, weight)
    return module


def is_pruned(module: Module) -> bool:
    """Whether the module, or any inside it, has a mask."""
    hooks = (hook for layer in module.modules() for hook in layer._forward_pre_hooks.values())
    return any(isinstance(hook, BasePruningMethod) for hook in hooks)
