"""Precision-recall plots."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from tiledet.errors import InputError
from tiledet.evaluation.curve import Curve
from tiledet.formats.atomic import atomic_path

PLOT_SUFFIXES = (".png", ".jpg", ".svg", ".pdf")
# Okabe and Ito's palette, which colour-blind readers can tell apart.
COLOURS = ["#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#56B4E9", "#333333"]


def plot_curves(path: Path | str, curves: Mapping[str, Curve], title: str = "", eer: bool = False) -> None:
    """Save named curves in one plot, each with its AP. Or, with `eer`, its equal error rate."""
    plot_panels(path, {title: curves}, eer, dpi=150)


def plot_panels(
    path: Path | str, panels: Mapping[str, Mapping[str, Curve]], eer: bool = False, dpi: int = 75
) -> None:
    """As `plot_curves`, for several plots side by side, by their titles."""
    path = Path(path)
    if path.suffix.lower() not in PLOT_SUFFIXES:
        raise InputError(f"{path}: a plot's name must end in {' '.join(PLOT_SUFFIXES)}")
    figure = Figure(figsize=(5.6 * len(panels), 5), layout="constrained")
    for index, (title, curves) in enumerate(panels.items(), 1):
        _draw(figure.add_subplot(1, len(panels), index), curves, title, eer)
    with atomic_path(path) as scratch:
        figure.savefig(scratch, dpi=dpi)


def _draw(axes: Axes, curves: Mapping[str, Curve], title: str, eer: bool) -> None:
    axes.set_prop_cycle(color=COLOURS * 2, linestyle=["-"] * len(COLOURS) + ["--"] * len(COLOURS))
    lines, labels = [], []
    for name, curve in curves.items():
        lines += axes.plot(
            np.r_[curve.recall[:1] * 0, curve.recall], np.r_[curve.precision[:1], curve.precision], lw=2
        )
        labels.append(f"{name}   EER {curve.eer:.3f}" if eer else f"{name}   AP {curve.ap:.3f}")
    if eer:
        axes.plot([0, 1], [0, 1], color="0.6", linewidth=0.8, linestyle=":")
    for text in axes.legend(lines, labels, loc="lower left", edgecolor="none").get_texts():
        text.set_parse_math(False)  # a $ in a file's name is no formula
    axes.set_title(title, loc="left", parse_math=False)
    axes.set(xlabel="Recall", ylabel="Precision", xlim=(0, 1.01), ylim=(0, 1.01))
    axes.grid(color="0.92")
    axes.spines[["top", "right"]].set_visible(False)
