"""Writing supported.md and reference/ from the package's signatures and docstrings."""

import enum
import functools
import importlib
import inspect
import re
import textwrap
import typing
from pathlib import Path

import tinygrad_edu
from tinygrad_edu import Tensor

from .pages import DOCS

FOLDER = DOCS / "reference"

# Each page, and the modules or classes on it.
CONTENTS = {
    "tinygrad_edu": "tinygrad_edu",
    "Tensor": "Tensor",
    "autograd": "autograd autograd.functional func",
    "nn": "nn",
    "nn.functional": "nn.functional",
    "nn.utils": """nn.init nn.utils nn.utils.rnn nn.utils.parametrize nn.utils.parametrizations
        nn.utils.prune""",
    "optim": "optim optim.lr_scheduler optim.swa_utils",
    "utils": "utils.data testing",
    "vision": """vision.datasets vision.transforms vision.transforms.functional
        vision.transforms.v2 vision.transforms.v2.functional vision.utils vision.io""",
    "distributions": "distributions distributions.transforms",
    "linalg": "linalg special",
    "learn": "learn",
}

# Constructors that pass everything on, exist to raise an error, or let `@no_grad` omit its "()".
_SAY_NOTHING = ("(*args, **options)", "(*unexpected)", "(mode=None)")

NOTICE = "<!-- Written from the docstrings by `python docs/refresh.py`. Edit those. -->\n"
INTRODUCTION = """# Reference

These pages list the names that the package offers, each with its arguments and its docstring, as
`help(name)` does. A name behaves as PyTorch's or torchvision's does, apart from the
[differences](differences.md). Any other name of theirs is an error that says so: see
[Limits](limits.md). For `cuda`, `amp` and the other switches, see [Running](running.md).

| Module | Holds |
|---|---|"""


def find(path):
    if path in ("tinygrad_edu", "Tensor"):
        return Tensor if path == "Tensor" else tinygrad_edu
    return importlib.import_module(f"tinygrad_edu.{path}")


def is_offered(owner, name):
    """Whether a name is meant for users, rather than imported for a module's own use."""
    if name.startswith("_") or inspect.ismodule(value := getattr(owner, name)):
        return False
    if not inspect.ismodule(owner) or hasattr(owner, "__all__"):
        return name in getattr(owner, "__all__", [name])
    if owner is tinygrad_edu and not callable(value):
        return not name.isupper()
    home = getattr(value, "__module__", "")
    is_package = Path(owner.__file__ or "").name == "__init__.py"
    return callable(value) and home.startswith("tinygrad_edu" if is_package else owner.__name__)


def offered(owner):
    names = [name for name in dir(owner) if is_offered(owner, name)]
    return {name: getattr(owner, name) for name in sorted(names, key=str.lower)}


def is_ours(value):
    return str(getattr(value, "__module__", "")).startswith(("tinygrad_edu", "torch"))


def arguments(value, is_method=False):
    """How to call something, without the annotations."""
    if not callable(value) or isinstance(value, enum.EnumType):
        return ""
    if inspect.isclass(value):
        return next((call for call in _constructors(value) if call not in _SAY_NOTHING), "")
    parts = []
    parameters = list(inspect.signature(value).parameters.values())
    if is_method and parameters and parameters[0].kind is not parameters[0].VAR_POSITIONAL:
        del parameters[0]
    for parameter in parameters:
        texts = _spelled(parameter)
        is_keyword = parameter.kind is parameter.KEYWORD_ONLY or texts[0].endswith("=...")
        if is_keyword and not any(part.startswith("*") for part in parts):
            parts.append("*")
        parts += texts
    return f"({', '.join(parts)})"


def _constructors(cls):
    """The arguments of each constructor that a class has or inherits, nearest first."""
    for base in cls.__mro__:
        for name in "__init__", "__new__":
            if name in vars(base) and is_ours(maker := getattr(base, name)):
                yield arguments(maker, is_method=True)


def _spelled(parameter):
    if typing.get_origin(parameter.annotation) is typing.Unpack:  # `**options`, with known names.
        return [f"{name}=..." for name in typing.get_args(parameter.annotation)[0].__annotations__]
    default = parameter.default
    bare = str(parameter.replace(annotation=parameter.empty, default=parameter.empty))
    if default is parameter.empty:
        return [bare]
    if callable(default):
        return [f"{bare}={getattr(default, '__name__', type(default).__name__ + '()')}"]
    text = str(default) if isinstance(default, enum.Enum) else repr(default)
    return [f"{bare}={'<unset>' if ' at 0x' in text else text}"]


def prose(value):
    """A docstring as Markdown. Its indented parts stay as they are, and so become code."""
    paragraphs = inspect.cleandoc(value.__doc__ or "").split("\n\n")
    return "\n\n".join(text if text.startswith(" ") else _escaped(text) for text in paragraphs)


def _escaped(text):
    return re.sub(r"(`[^`]*`)|[*<]", lambda match: match[1] or "\\" + match[0], text)


def entry(name, value, is_method=False):
    """One item of a list. A class has its own methods beneath it."""
    text = f"- **`{name}`**"
    if call := arguments(value, is_method):
        text += f" `{call}`"
    if description := prose(value):
        text += "<br>\n" + textwrap.indent(description, "  ")
    if inspect.isclass(value) and value is not Tensor:
        text += "".join("\n" + textwrap.indent(item, "  ") for item in _inner_entries(value))
    return text


def _inner_entries(cls):
    undescribed = []
    for name, member in _members(cls).items():
        needs_self = inspect.isfunction(inspect.getattr_static(cls, name))
        if member.__doc__:
            yield entry(name, member, needs_self)
        else:
            undescribed.append(f"`{name}{arguments(member, needs_self)}`")
    if undescribed:
        yield f"- Also {', '.join(undescribed)}."


def _members(cls):
    """What a class adds to its public bases. An override is listed only if it has a docstring."""
    public = [base for base in cls.__mro__[1:] if base in _public_classes() or not is_ours(base)]
    return {
        name: member
        for name, member in offered(cls).items()
        if isinstance(member, property) or (inspect.isroutine(member) and is_ours(member))
        if not any(
            hasattr(base, name) and (getattr(base, name) == member or not member.__doc__)
            for base in public
        )
        if name not in ("forward", "extra_repr") or member.__doc__
    }


@functools.cache
def _public_classes():
    owners = [find(path) for paths in CONTENTS.values() for path in paths.split()]
    return {x for owner in owners for x in offered(owner).values() if inspect.isclass(x)}


def section(path):
    owner, entries, lists = find(path), [], {}
    for name, value in offered(owner).items():
        if heading := _needs_no_entry(owner, name, value):
            lists.setdefault(heading, []).append(f"`{name}`")
        else:
            entries.append(entry(name, value, is_method=owner is Tensor))
    short = [textwrap.fill(f"{title}: {', '.join(names)}.", 100) for title, names in lists.items()]
    return "\n\n".join([f"## {path}", prose(owner), "\n".join(entries), *short]) + "\n"


def _needs_no_entry(owner, name, value):
    """The list that a name goes in, if there is nothing more to say about it."""
    if not (callable(value) or isinstance(value, property)):
        return "Constants"
    if owner is Tensor and re.fullmatch(r"`\w+`, in place\.", value.__doc__ or ""):
        return "These do in place what the method without the underscore does"
    function = vars(tinygrad_edu).get(name)
    if owner is Tensor and callable(function) and inspect.unwrap(function) is inspect.unwrap(value):
        return "For these, `x.name(...)` is [the function](tinygrad_edu.md) `name(x, ...)`"
    return None


def pages():
    """What each page should hold."""
    wanted, index = {}, [NOTICE, INTRODUCTION]
    for title, paths in CONTENTS.items():
        top = f"# Reference: {title}\n\n[All modules](../supported.md)\n"
        wanted[FOLDER / f"{title}.md"] = "\n".join([NOTICE, top, *map(section, paths.split())])
        for path in paths.split():
            link = f"reference/{title}.md#{path.replace('.', '').lower()}"
            summary = " ".join(prose(find(path)).split("\n\n")[0].split())
            index.append(f"| [`{path}`]({link}) | {summary} |")
    return wanted | {DOCS / "supported.md": "\n".join(index) + "\n"}
