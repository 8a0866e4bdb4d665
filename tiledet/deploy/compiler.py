"""Compiles steps with TorchInductor into the cache. It is a program, which `compiled.py` starts."""

import logging
import os
import shutil
import sys
import warnings
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch
from filelock import FileLock
from torch import Tensor, nn
from torch._inductor.inductor_prims import force_stride_order
from torch._inductor.ir import ExternKernel
from torch._inductor.lowering import register_lowering

from tiledet.deploy.compiled import Order
from tiledet.formats.atomic import atomic_path
from tiledet.tiles.hog import FusedHog, with_hog
from tiledet.tiles.steps import Step

KEPT = 32  # libraries in the cache; the least recently used go
NICENESS = 10  # so that the detector which waits for the code keeps its cores

_OPTIONS = {
    "cpp.dynamic_threads": True,
    "cpp.enable_floating_point_contract_flag": "fast",
    "assert_indirect_indexing": False,  # Indices come from our own tables.
    "aot_inductor.compile_wrapper_opt_level": "O0",
    # A whole HOG cell, from pixels to histogram, becomes one expression.
    "unroll_reductions_threshold": 65,
    "realize_acc_reads_threshold": 2000,
    "realize_opcount_threshold": 4000,
}


class _Stateless(nn.Module):
    """A step that takes its tensors as the first arguments, so that none becomes part of the code."""

    def __init__(self, step: Step) -> None:
        super().__init__()
        names = list(step.tensors())
        self._call = lambda given: torch.func.functional_call(
            step, dict(zip(names, given, strict=False)), tuple(given[len(names) :]), tie_weights=False
        )

    def forward(self, given: Sequence[Tensor]) -> Any:
        return self._call(given)


def build(order: Order) -> None:
    step: Any = with_hog(order.step, FusedHog).requires_grad_(False)
    # Copies, since arguments that share their memory would be taken for one.
    arguments = [each.clone() for each in order.arguments.values()]
    shapes = [dict.fromkeys(order.free(name), torch.export.Dim.DYNAMIC) for name in order.arguments]
    aten = torch.ops.aten
    respelled = {
        aten.avg_pool2d.default: _cell_means,
        aten.pad.default: _padded,
        aten.clone.default: _cloned,
        aten.gather.default: _gathered,
    }
    with torch.no_grad(), TemporaryDirectory() as folder, atomic_path(order.path) as scratch:
        program = torch.export.export(_Stateless(step), (arguments,), dynamic_shapes=(shapes,))
        graph = program.run_decompositions(respelled).module(check_guards=False)
        options = _OPTIONS | {"aot_inductor.output_path": f"{folder}/step.so"}
        shutil.copy(str(torch._inductor.aot_compile(graph, (arguments,), options=options)), scratch)


def main() -> None:
    """Build the orders that come pickled on the standard input."""
    if sys.platform != "win32":
        os.nice(NICENESS)
    warnings.simplefilter("ignore")
    logging.disable(logging.ERROR)
    for order in torch.load(sys.stdin.buffer, weights_only=False):
        folder: Path = order.path.parent
        with FileLock(folder / "compiler.lock"):
            if not order.path.exists():  # Another process may have built it while this one waited.
                build(order)
            for stale in sorted(folder.glob("[!.]*.so"), key=lambda each: -each.stat().st_mtime)[KEPT:]:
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
    if options:
        return NotImplemented
    # By way of int16, bytes are then read one by one. The compiler's vectors transpose them more slowly.
    return _stored(values).short().byte() if values.dtype == torch.uint8 else _stored(values)


def _gathered(values: Tensor, dim: int, taps: Tensor, **options: Any) -> Tensor:
    """Told that no tap is negative, the compiler leaves out the code that counts those from the end."""
    return values.index_select(0, taps & (2**31 - 1)) if values.dim() == 1 else NotImplemented


def _stored(values: Tensor) -> Tensor:
    """Computed once and kept in this order, rather than again by each expression that reads it."""
    return force_stride_order(values, torch.empty(values.shape, device="meta").stride())


@register_lowering(force_stride_order, type_promotion_kind=None)
def _lower_stored(values: Any, strides: Sequence[Any]) -> Any:
    """torch's own cannot sort strides that vary from model to model. Those of `_stored` always fall."""
    return ExternKernel.require_stride_order(values, list(reversed(range(len(strides)))))


if __name__ == "__main__":
    main()
