"""The native back end: a program as vectorised machine code, through llvmlite. In order:

- `blocking`, `fusing`, `planning`: which values make up each kernel, and their place in `memory`.
- `formulas`, `drafting`, `tiling`: a `kernel`'s terms, its axes, and its vector lanes.
- `loops`, `nest`: its IR, written with `vectors` and `maths`.
- `machine`, `sharing`: LLVM, and the threads that large kernels are shared among.
- `assembling`: the Python function that runs the kernels, with NumPy in between.
"""

from .assembling import build as build
