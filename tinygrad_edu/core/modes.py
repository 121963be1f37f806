"""Grad mode: whether ops record themselves. Each thread has its own."""

import functools
import inspect
import threading
from collections.abc import Callable, Generator
from typing import Any, Self, TypeVar, cast, overload

Function = TypeVar("Function", bound=Callable[..., Any])


class _Mode(threading.local):
    def __init__(self) -> None:
        self.recording = True
        self.inference = False
        self.tracing = False  # The compiler must see every op, so backward runs on tensors.
        self.outer: list[tuple[bool, bool]] = []  # What each open `with` block will restore.


mode = _Mode()


def is_grad_enabled() -> bool:
    """Whether ops in this thread are being recorded."""
    return mode.recording


def is_inference_mode_enabled() -> bool:
    """Whether this thread is inside `inference_mode`."""
    return mode.inference


class _Switch:
    """Sets the mode for a `with` block, or for each call of a decorated function."""

    recording: bool
    inference: bool | None = None  # None leaves it as it is.

    @overload
    def __new__(cls, mode: bool = True) -> Self: ...
    @overload
    def __new__(cls, mode: Callable[..., Any]) -> Any: ...
    def __new__(cls, mode: Any = None) -> Any:
        # `@no_grad` without parentheses arrives here with the function.
        return cls()(mode) if callable(mode) else super().__new__(cls)

    def __enter__(self) -> None:
        mode.outer.append((mode.recording, mode.inference))
        if self.inference is not None:
            mode.inference = self.inference
        self._set(self.recording)

    def _set(self, recording: bool) -> None:
        mode.recording = recording and not mode.inference

    def __exit__(self, *error: object) -> None:
        mode.recording, mode.inference = mode.outer.pop()

    def __call__(self, function: Function) -> Function:
        def call(*args: Any, **kwargs: Any) -> Any:
            with self:
                return function(*args, **kwargs)

        def generate(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
            # The caller's code runs between the items, and must keep its own mode.
            generator, sent = function(*args, **kwargs), None
            while True:
                try:
                    with self:
                        item = generator.send(sent)
                except StopIteration as stop:
                    return stop.value
                sent = yield item

        wrapper = generate if inspect.isgeneratorfunction(function) else call
        return cast(Function, functools.wraps(function)(wrapper))


class no_grad(_Switch):
    """Record nothing: for evaluating a model, and for updating parameters by hand."""

    recording = False


class enable_grad(_Switch):
    """Record again, inside a `no_grad` block."""

    recording = True


class inference_mode(_Switch):
    """Like `no_grad`, except that `enable_grad` does not lift it."""

    def __init__(self, mode: bool = True) -> None:
        self.recording, self.inference = not mode, mode


class set_grad_enabled(_Switch):
    """Switch recording on or off: from now on, for a `with` block, or for a function."""

    def __init__(self, mode: bool) -> None:
        self.recording, self._before = mode, [is_grad_enabled()]
        self._set(mode)

    def _undo_plain_call(self) -> None:
        if self._before:
            mode.recording = self._before.pop()

    def __enter__(self) -> None:
        self._undo_plain_call()
        super().__enter__()

    def __call__(self, function: Function) -> Function:
        self._undo_plain_call()
        return super().__call__(function)
