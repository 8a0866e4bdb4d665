"""The fast path: a module compiled ahead of time by TorchInductor, and cached."""

import hashlib
import logging
import platform
import warnings
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import torch
from filelock import FileLock
from torch import Tensor, nn

from tiledet.formats.atomic import atomic_path
from tiledet.formats.cache import cache_folder, source_digest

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
    path = cache_folder("compiled") / f"{_digest(module, example)}.pt2"
    with FileLock(path.with_suffix(".lock")):
        try:
            runner = _load(path, example[0].device)
        except RuntimeError:  # Not compiled yet, or damaged.
            from torch._inductor.exc import CppCompileError, InductorError, InvalidCxxCompiler

            try:
                _compile(module, example, free, path)
            except (CppCompileError, InductorError, InvalidCxxCompiler) as error:
                _say_once(str(error).splitlines()[0])
                return module
            runner = _load(path, example[0].device)
        path.touch()

    def run(*inputs: Tensor) -> Any:
        outputs = runner.run([*inputs])
        return outputs if len(outputs) > 1 else outputs[0]

    return run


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
        aten.conv2d.default: _gradients,
        aten.avg_pool2d.default: _cell_means,
        aten.pad.default: _padded,
        aten.clone.default: _cloned,
    }
    with warnings.catch_warnings(action="ignore"), torch.no_grad(), atomic_path(path) as scratch:
        program = torch.export.export(module, example, dynamic_shapes=shapes).run_decompositions(respelled)
        aoti_compile_and_package(program, package_path=str(scratch), inductor_configs=dict(_OPTIONS))
    for stale in sorted(path.parent.glob("[!.]*.pt2"), key=lambda each: -each.stat().st_mtime)[KEPT:]:
        stale.unlink(missing_ok=True)


# The compiler hands convolutions to a library and stores what pooling reads. For HOG's first steps, that
# memory traffic costs more than the arithmetic, so they are spelled out in a form that it fuses.


def _gradients(images: Tensor, kernels: Tensor, *options: Any) -> Tensor:
    """Only HOG convolves a single channel, and each of its kernels mixes the two central differences."""
    if kernels.shape[1:] != (1, 3, 3) or options:
        return NotImplemented
    grey, kernels = images[:, 0, :, :, None], kernels[:, 0].permute(1, 2, 0).contiguous()
    dx, dy = grey[:, 1:-1, 2:] - grey[:, 1:-1, :-2], grey[:, 2:, 1:-1] - grey[:, :-2, 1:-1]
    return (dx * kernels[1, 2] + dy * kernels[2, 1]).permute(0, 3, 1, 2)


def _cell_means(images: Tensor, size: list[int], *options: Any) -> Tensor:
    if options or images.dim() != 4:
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
    log.warning(
        "Running uncompiled, which finds the same people more slowly. A C++ compiler is needed: %s", reason
    )
