"""The facts about all that is in a container, or in a NumPy array."""

import functools
from typing import Any

from . import peeking
from .facts import Facts, Known
from .kinds import is_plain

LARGEST_ARRAY = 1 << 20  # Bytes. A NumPy array that the step reads is compared on every call.
_LONG = 16  # From this length on, a container of plain values is compared in one go.


def require_contents(facts: Facts, known: Known) -> list[Known | None]:
    """A container must keep its length, keys and items. Gives those of them that are objects."""
    thing, name_of = known.value, facts.source.name_of
    items, is_set = peeking.items_of(thing), isinstance(thing, (set, frozenset))
    keys = list(thing) if isinstance(thing, dict) else []
    in_one_go = is_set or (len(items) > _LONG and all(map(is_plain, items)))
    outline = functools.partial(peeking.outline, thing, in_one_go)
    if facts.new_place(known, "contents", None, known.label, outline):
        if not keys:
            facts.require(f"len({known.code}) == {len(items)}", known.label)
        elif all(type(key) is str for key in keys):
            facts.require(f"[*{known.code}] == {name_of(keys, 'keys')}", known.label)
        else:
            facts.require(f"same_items({known.code}, {name_of(keys, 'keys')})", known.label)
        if in_one_go:
            code = f"{name_of(peeking.items_of)}({known.code})"
            facts.require(f"same_items({code}, {name_of(items, 'items')})", known.label)
    hashed = [x for x in (items if is_set else keys) if not is_plain(x)]
    facts.compares_identity |= bool(hashed) and facts.by_user
    found: list[Known | None] = [facts.pinned(x, f"a key of {known.label}") for x in hashed]
    return found + [_item(facts, known, key) for key in keys or range(len(items)) if not in_one_go]


def _item(facts: Facts, owner: Known, key: Any) -> Known | None:
    label, read = item_label(owner, key), functools.partial(peeking.item_of, owner.value, key)
    if not (place := facts.new_place(owner, "item", key, label, read)):
        return facts.known.get(id(read()))
    code = f"{owner.code}[{facts.source.literal(key)}]"
    if not peeking.is_plain_lookup(owner.value, 0):
        code = f"{facts.source.name_of(peeking.item_of)}({owner.code}, {facts.source.literal(key)})"
    return facts.meet(place.before, code, label)


def require_layers(facts: Facts, known: Known) -> list[Known | None]:
    """For `module._modules.values()`. This is quicker than a check of the keys as well."""
    layers, read = known.value, functools.partial(peeking.items_of, known.value)
    if facts.new_place(known, "contents", "values", known.label, read):
        names = [facts.source.fresh("layer") for _ in layers]
        facts.source.lines.append(f"[{', '.join(names)}] = {known.code}.values()")
        for name, (key, layer) in zip(names, layers.items(), strict=True):
            facts.meet(layer, name, item_label(known, key))
    return [facts.known.get(id(layer)) for layer in layers.values()]


def require_numbers(facts: Facts, known: Known) -> None:
    """A NumPy array has become a constant of the program, so it must keep its numbers."""
    if known.value.nbytes > LARGEST_ARRAY or known.value.dtype.hasobject:
        return facts.refuse(f"it reads the NumPy array {known.label}. Make that a tensor first")
    read, name_of = functools.partial(peeking.snapshot, known.value), facts.source.name_of
    if place := facts.new_place(known, "contents", None, known.label, read):
        condition = f"{name_of(peeking.snapshot)}({known.code}) == {name_of(place.before)}"
        facts.require(condition, f"the NumPy array {known.label}")


def item_label(owner: Known, key: Any) -> str:
    """An item's path as the user would write it: `model.fc1`, for `model._modules["fc1"]`."""
    path, _, last = owner.label.rpartition(".")
    if last in ("_modules", "_parameters", "_buffers"):
        return f"{path}.{key}"
    return f"{owner.label}[{key!r:.30}]" if is_plain(key) else f"{owner.label}[...]"
