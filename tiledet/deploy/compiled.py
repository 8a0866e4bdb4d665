"""The fast path: a module compiled ahead of time by TorchInductor, and cached."""

import hashlib
import logging
import os
import platform
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import torch
from filelock import FileLock
from torch import Tensor, nn

from tiledet.formats.atomic import atomic_path
from tiledet.formats.cache import cache_folder, source_digest
from tiledet.tiles.hog import FusedHog, with_hog

log = logging.getLogger(__name__)

KEPT = 32  # compiled models in the cache; the least recently used go

_OPTIONS = {
    "freezing": True,
    "cpp.dynamic_threads": True,
    "cpp.enable_concat_linear": True,  # The heads and the regressor read the windows in one pass.
    "cpp.enable_floating_point_contract_flag": "fast",
    "assert_indirect_indexing": False,  # Indices come from our own tables.
    "aot_inductor.compile_wrapper_opt_level": "O0",
    # A whole HOG cell, from pixels to histogram, becomes one expression.
    "unroll_reductions_threshold": 65,
    "realize_acc_reads_threshold": 2000,
    "realize_opcount_threshold": 4000,
}


def compiled(module: nn.Module, example: tuple[Tensor, ...], free: Sequence[int] = ()) -> Callable[..., Any]:
    """A function that does what `module` does to contiguous tensors like `example`; failing that, the module.

    `free` lists the places of the arguments whose length may vary, from 2 up.
    """
    try:
        runner = _cached(module, example, free)
    except OSError as error:
        _say_once(f"{error.filename}: {error.strerror}; TILEDET_CACHE can name a folder that can be written")
        return module
    except RuntimeError as error:  # Each platform has its own kind for a missing or failing compiler.
        _say_once(f"a C++ compiler is needed: {str(error).splitlines()[0]}")
        return module

    def run(*inputs: Tensor) -> Any:
        outputs = runner.run([*inputs])
        return outputs if len(outputs) > 1 else outputs[0]

    return run


def _cached(module: nn.Module, example: tuple[Tensor, ...], free: Sequence[int]) -> Any:
    path, device = cache_folder("compiled") / f"{_digest(module, example)}.pt2", example[0].device
    with suppress(OSError):  # A cache that cannot be written can still be read.
        os.utime(path)
    with suppress(RuntimeError):  # Not compiled yet, or damaged.
        return _load(path, device)
    with FileLock(path.with_suffix(".lock")):
        with suppress(RuntimeError):  # Another process may have compiled it while this one waited.
            return _load(path, device)
        _compile(module, example, free, path)
    return _load(path, device)


def _load(path: Path, device: torch.device) -> Any:
    # The public loader imports the whole compiler, which takes longer than all the rest of starting up.
    return torch._C._aoti.AOTIModelPackageLoader(
        str(path), "model", False, 1, -1 if device.index is None else device.index
    )


def _compile(module: nn.Module, example: tuple[Tensor, ...], free: Sequence[int], path: Path) -> None:
    from torch._inductor import aoti_compile_and_package
    from torch._inductor.cpp_builder import get_cpp_compiler

    get_cpp_compiler()
    logging.getLogger("torch.utils.cpp_extension").setLevel(logging.ERROR)  # It misses CUDA aloud.
    log.info("Compiling this model for this machine. This happens once, and takes about a minute.")
    shapes = [{0: torch.export.Dim.DYNAMIC} if index in free else None for index in range(len(example))]
    aten = torch.ops.aten
    respelled = {
        aten.avg_pool2d.default: _cell_means,
        aten.pad.default: _padded,
        aten.clone.default: _cloned,
    }
    with warnings.catch_warnings(action="ignore"), torch.no_grad(), atomic_path(path) as scratch:
        program = torch.export.export(with_hog(module, FusedHog), example, dynamic_shapes=shapes)
        program = program.run_decompositions(respelled)
        aoti_compile_and_package(program, package_path=str(scratch), inductor_configs=dict(_OPTIONS))
    for stale in sorted(path.parent.glob("[!.]*.pt2"), key=lambda each: -each.stat().st_mtime)[KEPT:]:
        stale.unlink(missing_ok=True)


# The compiler stores what pooling and padding read. For HOG, that memory traffic costs more than the
# arithmetic. So these operations are spelled out, with the same results, in a form that it fuses.


def _cell_means(images: Tensor, size: list[int], *options: Any) -> Tensor:
    if options or images.dim() != 4 or images.shape[2] % size[0] or images.shape[3] % size[1]:
        return NotImplemented
    cells = images.permute(0, 2, 3, 1).unflatten(2, (-1, size[1])).unflatten(1, (-1, size[0]))
    return _stored(cells.mean((2, 4))).permute(0, 3, 1, 2)


def _padded(images: Tensor, widths: list[int], mode: str = "constant", *options: Any) -> Tensor:
    if mode != "replicate" or widths != [1, 1, 1, 1]:
        return NotImplemented
    images = _stored(images)
    wider = torch.cat([images[..., :1], images, images[..., -1:]], dim=-1)
    return torch.cat([wider[..., :1, :], wider, wider[..., -1:, :]], dim=-2)


def _cloned(values: Tensor, **options: Any) -> Tensor:
    return NotImplemented if options else _stored(values)


def _stored(values: Tensor) -> Tensor:
    """Computed once and kept in this order, rather than again by each expression that reads it."""
    from torch._inductor.inductor_prims import force_stride_order

    return force_stride_order(values, torch.empty(values.shape, device="meta").stride())


def _digest(module: nn.Module, example: tuple[Tensor, ...]) -> str:
    machine = torch.__version__, platform.platform(), sorted(torch.cpu.get_capabilities().items())
    settings = [getattr(each, "settings", None) for each in module.modules()]
    shapes = [(each.shape, each.dtype, each.device.type) for each in example]
    source = source_digest("tiles/*.py", "selection.py", "deploy/compiled.py")
    digest = hashlib.sha256(repr((machine, type(module).__name__, settings, shapes, source)).encode())
    for values in (*module.parameters(), *module.buffers()):
        digest.update(values.numpy(force=True).tobytes())
    return digest.hexdigest()[:24]


@cache
def _say_once(reason: str) -> None:
    log.warning("Running uncompiled, which finds the same people more slowly: %s", reason)
