"""The native back end: a program as vectorised machine code, through llvmlite.

fusing, planning     which values make up each kernel, and where each result goes
drafting, tiling     a `kernel`'s axes, its vector lanes, and the layout of its output
loops                its IR, written with `vectors` and `maths`
assembling           the Python function that runs the kernels, with NumPy in between
"""

from .assembling import build as build
