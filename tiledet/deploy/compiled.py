"""The fast path: steps that run as they are until their compiled code is in the cache, and then as that."""

import hashlib
import inspect
import json
import logging
import os
import platform
import shutil
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from tempfile import TemporaryFile
from threading import Lock, Thread

import torch
from torch import Tensor

from tiledet.deploy.library import Library
from tiledet.formats.cache import cache_folder, source_digest
from tiledet.tiles.steps import Step

log = logging.getLogger(__name__)

_USUAL_COMPILERS = {"darwin": "clang++", "win32": "cl"}  # Elsewhere TorchInductor takes g++.

# By path, and shared by all models in the process.
_libraries: dict[Path, Library] = {}
_builders: dict[Path, Thread] = {}
_starting = Lock()


class Order:
    """A step to compile, for contiguous arguments like `example`. `path` is where its code belongs."""

    def __init__(self, step: Step, example: Sequence[Tensor]) -> None:
        names = inspect.signature(step.forward).parameters
        self.step, self.arguments = step, step.tensors() | dict(zip(names, example, strict=True))
        self.path = cache_folder("compiled") / f"{self._digest()}.so"

    def free(self, name: str) -> list[int]:
        """The dimensions of an argument that may vary. The compiler takes a length of 1 for a constant."""
        return [dim for dim in self.step.free.get(name, ()) if self.arguments[name].shape[dim] > 1]

    def _digest(self) -> str:
        shapes = [
            (name, each.dtype, [None if dim in self.free(name) else n for dim, n in enumerate(each.shape)])
            for name, each in self.arguments.items()
        ]
        settings = json.dumps(self.step.settings, sort_keys=True)  # A tuple is a list once it was in a file.
        return hashlib.sha256(repr((_circumstances(), settings, shapes)).encode()).hexdigest()[:24]


class Compiled:
    """Called as its step is."""

    def __init__(self, step: Step, path: Path | None = None) -> None:
        self._step, self._tensors, self._path = step, list(step.tensors().values()), path

    def __call__(self, *inputs: Tensor) -> Sequence[Tensor]:
        library = self._path and _libraries.get(self._path)
        return library([*self._tensors, *inputs]) if library else self._step(*inputs)

    def wait(self) -> bool:
        """Block until no compiler is at work on the code, and say whether there is any."""
        if self._path in _builders:
            _builders[self._path].join()
        return self._path in _libraries


def compiled(steps: Sequence[tuple[Step, Sequence[Tensor]]]) -> list[Compiled]:
    """Each step, given with example arguments on the CPU. What the cache lacks is built in the background."""
    try:
        orders = [Order(step, example) for step, example in steps]
        with _starting:
            missing = [order for order in orders if not _load(order.path) and order.path not in _builders]
            if missing:
                _start_compiler(missing)
    except OSError as error:
        _say_once(f"{error.filename}: {error.strerror}; TILEDET_CACHE can name a folder that can be written")
        return [Compiled(step) for step, _ in steps]
    return [Compiled(order.step, order.path) for order in orders]


def _load(path: Path) -> bool:
    if path not in _libraries and path.exists():
        with suppress(OSError):  # A cache that cannot be written can still be read.
            os.utime(path)
        try:
            _libraries[path] = Library(path)
        except OSError:  # It is damaged, and is built again.
            path.unlink()
    return path in _libraries


def _start_compiler(orders: list[Order]) -> None:
    """The process outlives this one if need be, so that even short runs leave the code for the next."""
    compiler = os.environ.get("CXX", _USUAL_COMPILERS.get(sys.platform, "g++"))
    if not shutil.which(compiler):
        _say_once(f"a C++ compiler is needed, and {compiler} is not found")
        return
    folder = orders[0].path.parent
    with TemporaryFile(dir=folder) as given:
        torch.save(orders, given)
        given.seek(0)
        output, program = TemporaryFile(dir=folder), [sys.executable, "-P", "-m", "tiledet.deploy.compiler"]  # noqa: SIM115
        process = subprocess.Popen(program, stdin=given, stdout=output, stderr=output, process_group=0)
    log.info("Compiling for this machine in the background, once. Detection is slower for a minute or two.")

    def take_up() -> None:
        with output:
            process.wait()
            output.seek(0)
            last_words = [
                "the compiler stopped",
                *output.read().decode(errors="replace").strip().splitlines(),
            ]
        with _starting, suppress(OSError):
            if sum(_load(order.path) for order in orders) < len(orders):
                log.debug("%s", "\n".join(last_words))
                _say_once(f"compiling failed: {last_words[-1]}")

    builder = Thread(target=take_up, name="compiler", daemon=True)
    _builders.update(dict.fromkeys((order.path for order in orders), builder))
    builder.start()


@cache
def _circumstances() -> tuple[object, ...]:
    """All but a step's settings and shapes that its code depends on."""
    source = source_digest("tiles/*.py", "selection.py", "deploy/compiler.py")
    processor = sorted(torch.cpu.get_capabilities().items()), torch.backends.cpu.get_cpu_capability()
    return torch.__version__, platform.system(), platform.libc_ver(), processor, source


@cache
def _say_once(reason: str) -> None:
    log.warning("Running uncompiled, which finds the same people more slowly: %s", reason)
