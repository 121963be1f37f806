"""What all optimizers share: parameter groups, state, and the step."""

import copy
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any

from ..core.graph import Array, RemovableHandle
from ..core.modes import enable_grad
from ..core.storage import now
from ..core.tensor import Tensor
from ..kernels import QUIET
from ..watching import watchers

Group = dict[str, Any]
Params = Iterable[Tensor] | Iterable[Group] | Iterable[tuple[str, Tensor]]
State = dict[str, Any]

# Checkpoints from old versions of PyTorch lack these options.
_NEWER_OPTIONS = {"amsgrad", "capturable", "decoupled_weight_decay", "differentiable"}
_NEWER_OPTIONS |= {"foreach", "fused", "maximize"}


class _Required:
    def __repr__(self) -> str:
        return "<required parameter>"

    def __reduce__(self) -> str:
        return "required"


required = _Required()  # The default of an option that has none: each group must then give it.


class _HookedStep:
    """Stands in for the `step` of an optimizer that has hooks, so that the rest pay nothing."""

    def __init__(self, optimizer: "Optimizer") -> None:
        self.optimizer = optimizer
        self.before: dict[int, Callable[..., Any]] = {}
        self.after: dict[int, Callable[..., Any]] = {}

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        args = (self.optimizer, *args)
        for hook in list(self.before.values()):
            args, kwargs = hook(self.optimizer, args, kwargs) or (args, kwargs)
        result = type(self.optimizer).step(*args, **kwargs)
        for hook in list(self.after.values()):
            hook(self.optimizer, args, kwargs)
        return result


class Optimizer:
    """The base class. To write your own, pass your options as `defaults` and define `step`.

    `params` holds tensors, or dicts that give "params" and options for those alone.
    """

    _stepped = False  # Lets a scheduler notice that it is being stepped first.
    _buffers: tuple[str, ...] = ()  # The names in a parameter's state that have its shape.

    def __init__(self, params: Params, defaults: Group) -> None:
        if not isinstance(params, Iterable) or isinstance(params, (Tensor, dict)):
            raise TypeError(
                f"{type(self).__name__} needs a list of parameters, but got a "
                f"{type(params).__name__}. Pass model.parameters(), or [tensor]."
            )
        self.defaults = defaults
        self.state: dict[Tensor, State] = defaultdict(dict)
        self.param_groups: list[Group] = []
        given: list[Any] = list(params)
        if not given:
            raise ValueError(
                f"{type(self).__name__} got no parameters. A model has only those that are "
                "assigned to it as nn.Parameter or inside a module; a plain list hides them."
            )
        for group in given if isinstance(given[0], dict) else [{"params": given}]:
            self.add_param_group(group)

    def add_param_group(self, param_group: Group) -> None:
        """Train more parameters, with options of their own."""
        if not isinstance(param_group, dict):
            raise TypeError('A parameter group is a dict, as in {"params": layer.parameters()}.')
        params = param_group["params"]
        if isinstance(params, set):
            raise TypeError("A set's order changes from run to run. Pass the parameters in a list.")
        params = [params] if isinstance(params, Tensor) else list(params)
        if params and isinstance(params[0], tuple):
            param_group["param_names"] = [name for name, _ in params]
            params = [param for _, param in params]
        for param in params:
            _check_trainable(param)
        if not set(params).isdisjoint(p for group in self.param_groups for p in group["params"]):
            raise ValueError("A parameter is in more than one group. Put each in just one.")
        if "param_names" not in param_group:
            params = list(dict.fromkeys(params))  # Listed twice, it would be stepped twice.
        param_group["params"] = params
        for name, default in self.defaults.items():
            if param_group.setdefault(name, default) is required:
                raise ValueError(f"{type(self).__name__} needs a value for {name}.")
        self._check(param_group)
        self.param_groups.append(param_group)

    def _check(self, group: Group) -> None:
        """Raise if the group's options make no sense."""

    def zero_grad(self, set_to_none: bool = True) -> None:
        """Forget the gradients. Without this, backward adds to those of the last step."""
        for watcher in watchers:
            watcher.on_optimizer(self)
        for group in self.param_groups:
            for param in group["params"]:
                if set_to_none:
                    param._grad = None
                else:
                    param._clear_grad(False)

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        """Update each parameter that has a gradient. `closure`, if given, computes the loss."""
        loss = None if closure is None else enable_grad()(closure)()
        self._stepped = True
        for watcher in watchers:
            watcher.on_optimizer(self)
            watcher.before_update(self)
        for group in self.param_groups:
            QUIET.copy().run(self._update, group)
        return loss

    def register_step_pre_hook(self, hook: Callable[..., Any]) -> RemovableHandle:
        """Call `hook(optimizer, args, kwargs)` before each step. It may return other arguments."""
        return RemovableHandle(vars(self).setdefault("step", _HookedStep(self)).before, hook)

    def register_step_post_hook(self, hook: Callable[..., Any]) -> RemovableHandle:
        """Call `hook(optimizer, args, kwargs)` after each step."""
        return RemovableHandle(vars(self).setdefault("step", _HookedStep(self)).after, hook)

    def _update(self, group: Group) -> None:
        raise NotImplementedError(f"{type(self).__name__} has no step method.")

    def state_dict(self) -> dict[str, Any]:
        """The options and the state, with each parameter replaced by its number."""
        params = [param for group in self.param_groups for param in group["params"]]
        number = {param: i for i, param in enumerate(params)}
        return {
            "state": {number.get(key, key): state for key, state in self.state.items()},
            "param_groups": [
                {**_options(group), "params": [number[param] for param in group["params"]]}
                for group in self.param_groups
            ],
        }

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Carry on from a `state_dict`. If it does not fit, nothing is changed."""
        saved = copy.deepcopy(state_dict)
        have, got = (
            [len(g["params"]) for g in gs] for gs in (self.param_groups, saved["param_groups"])
        )
        if have != got:
            raise ValueError(
                f"load_state_dict: this optimizer's groups have {have} parameters and the saved "
                f"one's have {got}. Build it as it was when the state was saved."
            )
        groups: list[Group] = []
        by_number: dict[Any, Tensor] = {}
        for own, group in zip(self.param_groups, saved["param_groups"], strict=True):
            by_number.update(zip(group["params"], own["params"], strict=True))
            groups.append({**own, **_options(group)})
            if self._buffers and (missing := self.defaults.keys() - group.keys() - _NEWER_OPTIONS):
                raise self._other_kind_error(missing)
            self._check(groups[-1])
        state = {
            by_number.get(key, key): _fitted(values, by_number[key]) if key in by_number else values
            for key, values in saved["state"].items()
        }
        for group in groups:
            for param in group["params"]:
                if state.get(param):
                    self._check_saved(state[param], param, group)
        self.__setstate__({"state": defaultdict(dict, state), "param_groups": groups})

    def _check_saved(self, state: State, param: Tensor, group: Group) -> None:
        """Raise if a parameter's saved state cannot be its own."""
        for name in self._buffers:
            if state.get(name) is not None and state[name].shape != param.shape:
                raise ValueError(
                    f"load_state_dict: the saved {name} has shape {tuple(state[name].shape)} and "
                    f"its parameter has {tuple(param.shape)}. Build the model as it was when the "
                    "state was saved, and give the optimizer its parameters in the same order."
                )

    def _other_kind_error(self, missing: Iterable[str]) -> ValueError:
        return ValueError(
            f"load_state_dict: {type(self).__name__} needs {', '.join(sorted(missing))}, which the "
            "saved state lacks. Load it into the kind of optimizer that saved it."
        )

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Runs on loading and on unpickling. A subclass may extend it to fill in new options."""
        vars(self).update(state)

    def __repr__(self) -> str:
        groups = [
            f"\nParameter Group {i}\n"
            + "".join(f"    {k}: {v}\n" for k, v in sorted(_options(g).items()))
            for i, g in enumerate(self.param_groups)
        ]
        return f"{type(self).__name__} ({''.join(groups)})"


def _options(group: Group) -> Group:
    return {name: value for name, value in group.items() if name != "params"}


def _fitted(saved: Any, param: Tensor) -> Any:
    """Saved state in the parameter's dtype."""
    if isinstance(saved, dict):
        return {name: x if name == "step" else _fitted(x, param) for name, x in saved.items()}
    if type(saved) in (list, tuple):
        return type(saved)(_fitted(x, param) for x in saved)
    return saved.to(param.dtype) if isinstance(saved, Tensor) else saved


def _check_trainable(param: object) -> None:
    if not isinstance(param, Tensor):
        raise TypeError(f"An optimizer trains tensors, but got a {type(param).__name__}.")
    if not (param.is_leaf or param.retains_grad):
        raise ValueError(
            "An optimizer can train only leaves, and this tensor was computed from another, as in "
            "randn(3, requires_grad=True) * 0.1. Write (randn(3) * 0.1).requires_grad_() instead."
        )


def require_not_negative(group: Group, *names: str) -> None:
    for name in names:
        if not group[name] >= 0:
            raise ValueError(f"{name} must not be negative, but it is {group[name]}.")


def require_ordinary_step(group: Group) -> None:
    """`foreach` and `fused` choose among PyTorch's implementations. These two ask for more."""
    if group.get("differentiable"):
        raise NotImplementedError(
            "differentiable=True is not supported. To differentiate through an update, write it "
            "out: w = w - lr * autograd.grad(loss, w, create_graph=True)[0]."
        )
    if group.get("capturable"):
        raise NotImplementedError("capturable=True is for CUDA graphs. Leave it out.")


def for_writing(tensor: Tensor) -> Array:
    """The tensor's array, which the caller is about to change in place."""
    tensor._storage.written_at = now()
    return tensor._array
