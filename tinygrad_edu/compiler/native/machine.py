"""The processor, and LLVM's part: from IR to a function that Python can call."""

import ctypes
import functools
import weakref
from typing import Any, NamedTuple

import llvmlite.binding as llvm  # type: ignore[import-untyped]

# Generated code is handed a tuple of NumPy arrays. These are where the tuple's items are, and
# where an array's address is: first after the header that all Python objects have.
TUPLE_ITEMS = tuple.__basicsize__
ARRAY_DATA = object.__basicsize__

# The first array is a table of 64-bit words. It starts with a list of addresses to fill in, each as
# (which array, offset in it, which word), up to a 0. Then come the kernels, each followed by the
# addresses of its accesses, up to another 0.
RUN = f"""
define i32 @run(ptr %tuple) nounwind {{
start:
  %arrays = getelementptr i8, ptr %tuple, i64 {TUPLE_ITEMS}
  %first = load ptr, ptr %arrays
  %first.data = getelementptr i8, ptr %first, i64 {ARRAY_DATA}
  %table = load ptr, ptr %first.data
  br label %next.address
next.address:
  %blank = phi ptr [%table, %start], [%blank.next, %fill]
  %which = load i64, ptr %blank
  %blank.1 = getelementptr i64, ptr %blank, i64 1
  %filled = icmp eq i64 %which, 0
  br i1 %filled, label %next.kernel, label %fill
fill:
  %offset = load i64, ptr %blank.1
  %blank.2 = getelementptr i64, ptr %blank, i64 2
  %word = load i64, ptr %blank.2
  %blank.next = getelementptr i64, ptr %blank, i64 3
  %item = getelementptr ptr, ptr %arrays, i64 %which
  %array = load ptr, ptr %item
  %array.data = getelementptr i8, ptr %array, i64 {ARRAY_DATA}
  %data = load ptr, ptr %array.data
  %address = getelementptr i8, ptr %data, i64 %offset
  %place = getelementptr i64, ptr %table, i64 %word
  store ptr %address, ptr %place
  br label %next.address
next.kernel:
  %entry = phi ptr [%blank.1, %next.address], [%rest, %call]
  %kernel = load ptr, ptr %entry
  %ended = icmp eq ptr %kernel, null
  br i1 %ended, label %done, label %call
call:
  %accesses = getelementptr i64, ptr %entry, i64 1
  %rest = call ptr %kernel(ptr %accesses)
  %bad = icmp eq ptr %rest, null
  br i1 %bad, label %failed, label %next.kernel
done:
  ret i32 0
failed:
  ret i32 1
}}
"""


class Target(NamedTuple):
    cpu: str
    features: str
    vector_bytes: int
    registers: int


@functools.cache
def host() -> Target:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    features = llvm.get_host_cpu_features()
    wide = 64 if features.get("avx512f") else 32 if features.get("avx") else 16
    many = wide == 64 or llvm.get_process_triple().startswith(("aarch64", "arm64"))
    return Target(llvm.get_host_cpu_name(), features.flatten(), wide, 32 if many else 16)


class MachineCode:
    """Compiled IR. Its memory lasts as long as this object."""

    def __init__(self, ir: str, target: Target) -> None:
        self.ir, self._target = ir, target
        self._context = llvm.create_context()
        self._engine = llvm.create_mcjit_compiler(self._parsed(), self._machine())
        weakref.finalize(self, _close, self._engine, self._context).atexit = False
        self._engine.finalize_object()

    def runner(self) -> Any:
        """`run`, for Python to call. ctypes lets other threads carry on meanwhile."""
        return ctypes.CFUNCTYPE(ctypes.c_int, ctypes.py_object)(self.address("run"))

    def address(self, name: str) -> int:
        return int(self._engine.get_global_value_address(name))

    @property
    def assembly(self) -> str:
        return str(self._machine().emit_assembly(self._parsed()))

    def _parsed(self) -> Any:
        module = llvm.parse_assembly(self.ir, self._context)
        module.triple = llvm.get_process_triple()
        try:
            module.verify()
        except RuntimeError:
            module.close()  # The traceback would keep it until after its context had gone.
            raise
        return module

    def _machine(self) -> Any:
        target = llvm.Target.from_triple(llvm.get_process_triple())
        return target.create_target_machine(
            self._target.cpu, self._target.features, opt=2, jit=True
        )


def _close(engine: Any, context: Any) -> None:
    """The garbage collector might free the context first, while the engine still points into it."""
    engine.close()
    context.close()
