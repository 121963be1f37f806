"""Hooks on modules: functions that see, and may replace, what goes in and what comes out."""

from collections import OrderedDict
from collections.abc import Callable
from typing import Any

from ..autograd.function import Function
from ..core.graph import RemovableHandle
from ..core.modes import is_grad_enabled
from ..core.tensor import Tensor

Hook = Callable[..., Any]


class Hookable:
    """The part of `Module` that runs `forward` with its hooks."""

    forward: Callable[..., Any]
    _plain_call: bool  # Whether calling the module does nothing but call `forward`.
    _forward_pre_hooks: dict[int, Hook]
    _forward_hooks: dict[int, Hook]
    _backward_pre_hooks: dict[int, Hook]
    _backward_hooks: dict[int, Hook]
    _with_kwargs: frozenset[int] = frozenset()  # The keys of the hooks that want the keywords too.

    def __init__(self) -> None:
        for kind in "forward_pre", "forward", "backward_pre", "backward":
            vars(self)[f"_{kind}_hooks"] = OrderedDict()
        self._plain_call = type(self).__call__ is Hookable.__call__

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if self._plain_call:
            return self.forward(*args, **kwargs)
        for key, hook in list(self._forward_pre_hooks.items()):
            with_kwargs = key in self._with_kwargs
            result = hook(self, args, kwargs) if with_kwargs else hook(self, args)
            if result is not None:
                args, kwargs = result if with_kwargs else (_tuple(result), kwargs)
        watched = (self._backward_hooks or self._backward_pre_hooks) and is_grad_enabled()
        watch = _BackwardWatch(self, args) if watched else None
        args = watch.tap_inputs(args) if watch else args
        output = self.forward(*args, **kwargs)
        for key, hook in list(self._forward_hooks.items()):
            with_kwargs = key in self._with_kwargs
            result = hook(self, args, kwargs, output) if with_kwargs else hook(self, args, output)
            output = output if result is None else result
        return watch.tap_output(output) if watch else output

    def _add_hook(
        self, hooks: Any, hook: Hook, first: bool, kwargs: bool = False
    ) -> RemovableHandle:
        self._plain_call = False
        later = {key: hooks.pop(key) for key in list(hooks)} if first else {}
        handle = RemovableHandle(hooks, hook)
        if kwargs:
            self._with_kwargs |= {handle.id}
        hooks.update(later)
        return handle

    def register_forward_pre_hook(
        self, hook: Hook, *, prepend: bool = False, with_kwargs: bool = False
    ) -> RemovableHandle:
        """Call `hook(module, args)` before each forward. It may return other args."""
        return self._add_hook(self._forward_pre_hooks, hook, prepend, with_kwargs)

    def register_forward_hook(
        self, hook: Hook, *, prepend: bool = False, with_kwargs: bool = False
    ) -> RemovableHandle:
        """Call `hook(module, args, output)` after each forward. It may return another output."""
        return self._add_hook(self._forward_hooks, hook, prepend, with_kwargs)

    def register_full_backward_pre_hook(self, hook: Hook, prepend: bool = False) -> RemovableHandle:
        """Call `hook(module, grad_output)` when backward reaches the module's outputs."""
        return self._add_hook(self._backward_pre_hooks, hook, prepend)

    def register_full_backward_hook(self, hook: Hook, prepend: bool = False) -> RemovableHandle:
        """Call `hook(module, grad_input, grad_output)` when backward has passed the module."""
        return self._add_hook(self._backward_hooks, hook, prepend)

    register_backward_hook = register_full_backward_hook


def _tuple(value: Any) -> tuple[Any, ...]:
    return value if isinstance(value, tuple) else (value,)


class BackwardHookFunction(Function):
    """Passes values on unchanged, and their gradients through `callback`."""

    @staticmethod
    def forward(ctx: Any, callback: Hook, *values: Any) -> tuple[Any, ...]:
        ctx.callback = callback
        tensors = [x for x in values if isinstance(x, Tensor)]
        ctx.mark_non_differentiable(*[x for x in tensors if not x.requires_grad])
        return values

    @staticmethod
    def backward(ctx: Any, *grads: Tensor | None) -> tuple[Any, ...]:
        wanted = zip(grads, ctx.needs_input_grad[1:], strict=True)
        return None, *ctx.callback(tuple(grad if needed else None for grad, needed in wanted))


class _BackwardWatch:
    """Taps one call's inputs and outputs, and shows their gradients to the backward hooks."""

    def __init__(self, module: Hookable, args: tuple[Any, ...]) -> None:
        self.module, self.count = module, len(args)
        self.has_inputs = any(isinstance(x, Tensor) and x.requires_grad for x in args)
        self.grad_output: tuple[Any, ...] | None = None

    def tap_inputs(self, args: tuple[Any, ...]) -> Any:
        return BackwardHookFunction.apply(self._at_inputs, *args)

    def tap_output(self, output: Any) -> Any:
        tapped = BackwardHookFunction.apply(self._at_outputs, *_tuple(output))
        if not isinstance(output, tuple):
            return tapped[0]
        return output._make(tapped) if hasattr(output, "_make") else tapped

    def _at_outputs(self, grads: tuple[Any, ...]) -> tuple[Any, ...]:
        for hook in list(self.module._backward_pre_hooks.values()):
            grads = _replaced(grads, hook(self.module, grads))
        self.grad_output = grads
        if not self.has_inputs:  # Backward will not come by the inputs.
            self._at_inputs((None,) * self.count)
        return grads

    def _at_inputs(self, grads: tuple[Any, ...]) -> tuple[Any, ...]:
        grad_output, self.grad_output = self.grad_output, None
        for hook in list(self.module._backward_hooks.values()) if grad_output else []:
            grads = _replaced(grads, hook(self.module, grads, grad_output))
        return grads


def _replaced(grads: tuple[Any, ...], result: Any) -> tuple[Any, ...]:
    if result is not None and (not isinstance(result, (tuple, list)) or len(result) != len(grads)):
        raise RuntimeError(f"A backward hook must return None or {len(grads)} gradients.")
    return grads if result is None else tuple(result)
