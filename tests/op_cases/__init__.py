"""For each op, a way to draw calls of it. Every op in `OPS` needs an entry in `CASES`.

A case draws (function, arrays). The function reaches the op through the public API where it can.
"""

import importlib
import pkgutil

from tinygrad_edu import ops

from .strategies import CASES, advanced_key, basic_key, indexable, values

for package, path in [(ops.__name__, ops.__path__), (__name__, __path__)]:
    for module in pkgutil.iter_modules(path):
        importlib.import_module(f"{package}.{module.name}")
