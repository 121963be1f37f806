"""Choosing names. Whatever a user's name holds, what comes out is an identifier."""

import keyword
import unicodedata
from collections import Counter

from ...compiler.program import Value
from .copying import HELPERS
from .finding import Path
from .tracing import Trace

_RESERVED = {"np", "n", "gradients", *HELPERS, *keyword.kwlist, "len", "slice", "bool"}

# The ops whose result is a layer's output, which gets a line of its own.
LAYERS = {"linear": "linear", "embedding": "embedded", "rescale_and_shift": "normed"}
LAYERS |= {"convolve": "convolved", "convolve_transposed": "convolved", "window_max": "pooled"}
_WORDS = {"add": "total", "sum": "total", "sum_to": "total", "sub": "difference", "mul": "product"}
_WORDS |= {"matmul": "product", "div": "ratio", "softmax": "probs", "log_softmax": "log_probs"}
_WORDS |= {"centre": "centred", "var": "variance", "rescale": "scaled"}
_WORDS |= {"rsqrt": "inverse_root", "cat": "joined", "stack": "stacked", "resample": "resampled"}
_WORDS |= {"lstm_gates": "gates", "inverse_spread": "inverse_std", "pad": "padded"}
_WORDS |= {"view": "reshaped", "permute": "transposed", "pick": "part", "take": "picked"}
_WORDS |= {"put": "updated", "add_at": "updated", "neg": "negated", "cast": "converted"}
_WORDS |= {"binary_cross_entropy": "entropy", "binary_cross_entropy_with_logits": "entropy"}
_WORDS |= {"amax": "largest", "amin": "smallest", "leaky": "leaky_relu", "choose": "chosen"}


def identifier(text: str) -> str:
    text = unicodedata.normalize("NFKC", text)  # As Python does, so that two cannot become one.
    words = "".join(c if f"a{c}".isidentifier() else "_" for c in text).split("_")
    name = "_".join(filter(None, words))[-48:].lstrip("_") or "value"
    return name if name.isidentifier() else f"layer{name}"


class Names:
    """Hands out names that differ from each other and from what the text itself uses."""

    def __init__(self) -> None:
        self._taken = set(_RESERVED)
        self._counts: Counter[str] = Counter()

    def fresh(self, hint: str, numbered: bool = False) -> str:
        name = stem = identifier(hint)
        while name in self._taken or (numbered and name == stem):
            self._counts[stem] += 1
            name = f"{stem}{'_' * stem[-1].isdigit()}{self._counts[stem]}"
        self._taken.add(name)
        return name


class Hints:
    """What the values of a trace would best be called."""

    def __init__(self, trace: Trace) -> None:
        self.trace = trace
        self._models = {trace.around.model_of(path) for _, path in trace.found.values()} - {None}

    def of_path(self, path: Path) -> str:
        """With only one model, its own name is left out."""
        model = self.trace.around.model_of(path)
        return "_".join(path[len(model or ()) :] if self._models == {model} else path)

    def of_draw(self, value: Value) -> str:
        if value in self.trace.in_dropout:
            return "dropout_mask"
        return "random_mask" if value.dtype == bool else "noise"

    def of_step(self, value: Value) -> str:
        trace = self.trace
        op, layer = trace.made_by.get(value, ("", None))
        if value is trace.output:
            return trace.variables.get(value, "loss" if value.size == 1 else "output")
        if name := trace.variables.get(value, value.name):
            return name
        if value in trace.in_dropout:
            return "dropped" if op == "mul" else "dropout_scale"
        if word := self._statistic(value):
            return word
        if op in LAYERS:
            return f"{name}_out" if layer and (name := self.of_path(layer)) else LAYERS[op]
        if value.dtype == bool:
            return "mask"
        if value.kind == "reshape" and value.ndim == 2:
            return "rows"
        if value.time > trace.turned_at and value.kind != "exp":
            return "term"
        return _WORDS.get(op, op or "term")

    def _statistic(self, value: Value) -> str | None:
        """The steps of a normalisation, from its variance on."""
        op = self.trace.made_by.get(value, ("",))[0]
        for x in value.operands[:2] if op in ("add", "power", "rsqrt") else ():
            x = x.args[0] if x.kind == "sqrt" else x
            if op == "add" and self.trace.made_by.get(x, ("",))[0] == "var":
                return "variance"
            if op != "add" and x.kind == "add" and self._statistic(x):
                return "inverse_std"
        return None
