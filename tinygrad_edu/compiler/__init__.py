"""The compiler: trace a step, simplify it, and run it as NumPy or as machine code.

A trace is a program, the facts that it assumes, and the code that hands over its results. Read:

    compiling, modules      `compile`: on each call, replay a trace, make one, or run eagerly
    tracing                 runs the step once, and is told of everything below

    recording               notes the ops
    rules                   keeps a user's derivative rules on arrays meanwhile
    updates, numbers        add an optimizer's, and `schedules` a scheduler's calls
    lowering, symbols, building, program        turn those into a simplified program
    numpy_backend, native   turn a program into a function

    reading, following      watch which Python state the step reads, as a debugger would
    bytecode, chains        tell them which paths, such as `self.rate`, each instruction follows
    territory, kinds        tell them whose code and which objects can be followed
    exploring, contents     follow those paths, `peeking` at what is there
    facts                   writes the check that it is still there
    inputs, naming          add the checks on tensors, and give those their names

    results, outputs        rebuild what the step returned and changed
    outside                 lets those results be differentiated
    replay                  joins check, program and results into one generated function
    draws                   keeps the random stream right when a program fails
"""

from .compiling import (
    CompileError as CompileError,
    CompileWarning as CompileWarning,
    compile as compile,
)
