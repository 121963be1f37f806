"""The compiler: trace a step, simplify it, and run it as NumPy or as machine code.

tracing     runs the step once: `recording` notes its ops, and `reading` the state it reads
program     is what comes out, by way of `lowering`, `symbols` and `building`
replay      checks the `facts` on each later call, runs the program, and rebuilds the `results`
numpy_backend, native      turn a program into a function
"""

from .compiling import (
    CompileError as CompileError,
    CompileWarning as CompileWarning,
    compile as compile,
)
