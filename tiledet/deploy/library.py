"""Calls code that TorchInductor has compiled ahead of time, through its C interface.

torch's own loader holds Python's interpreter lock while the code runs, so all cameras would share one core.
"""

import os
from collections.abc import Sequence
from ctypes import CDLL, byref, c_char_p, c_size_t, c_void_p, py_object, pythonapi
from ctypes import PYFUNCTYPE as PythonFunction
from pathlib import Path

import torch
from torch import Tensor

# torch hands out and takes back the addresses of tensors in capsules.
_address_in = PythonFunction(c_void_p, py_object, c_char_p)(("PyCapsule_GetPointer", pythonapi))
_capsule_of = PythonFunction(py_object, c_void_p, c_char_p, c_void_p)(("PyCapsule_New", pythonapi))


class Library:
    """`outputs = library(inputs)`, from as many threads at once as there are cores."""

    def __init__(self, path: Path) -> None:
        self._code, self._container, self._outputs = CDLL(str(path)), c_void_p(), c_size_t()
        create, at_once = self._code.AOTInductorModelContainerCreateWithDevice, c_size_t(os.cpu_count() or 1)
        _check(create(byref(self._container), at_once, b"cpu", None))
        _check(self._code.AOTInductorModelContainerGetNumOutputs(self._container, byref(self._outputs)))

    def __call__(self, inputs: Sequence[Tensor]) -> list[Tensor]:
        capsules = torch._C._aoti.unsafe_alloc_void_ptrs_from_tensors(list(inputs))  # The code frees them.
        given = (c_void_p * len(inputs))(*[_address_in(each, None) for each in capsules])
        made = (c_void_p * self._outputs.value)()
        run = self._code.AOTInductorModelContainerRun
        _check(run(self._container, given, c_size_t(len(given)), made, self._outputs, None, None))
        capsules = [_capsule_of(each, None, None) for each in made]
        return torch._C._aoti.alloc_tensors_by_stealing_from_void_ptrs(capsules)


def _check(status: int) -> None:
    if status:
        raise RuntimeError("the compiled code failed")
