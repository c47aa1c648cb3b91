"""Matplotlib figures in one style, for answers to draw on. They use no window or global state."""

from __future__ import annotations

import base64
import functools
import io
import threading
from collections.abc import Container, Mapping, Sequence
from typing import NamedTuple

import matplotlib
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from rich.cells import cell_len

from fsconstraints.core.text import printable
from fsconstraints.runtime.silence import quietly

ACCENT, SOFT, _LINE, _INK = "#22619b", "#5b6875", "#dde3e9", "#1c2733"
_WIDTH, _ROW, _CHARACTER = 9.0, 0.28, 0.09
"""In inches."""
_LONG_NAME = 36
_WIDE_FONTS = (
    "Noto Sans CJK JP",
    "Noto Sans Devanagari",
    "Noto Sans Thai",
    "Microsoft YaHei",
    "Malgun Gothic",
    "Nirmala UI",
    "Arial Unicode MS",
)
_ONE_AT_A_TIME = threading.Lock()
"""Matplotlib's settings are global, so overlapping changes would not be undone."""


class _Picture(Figure):
    """A notebook shows it even if pyplot, which teaches it to show figures, was never used."""

    def _repr_png_(self) -> bytes:
        image = io.BytesIO()
        self.savefig(image, format="png", bbox_inches="tight")
        return image.getvalue()


def matrix_plot(names: Sequence[str], sets: Sequence[Container[str]]) -> Figure:
    """A row for each name, with a dark dot under each set that has it."""
    figure, axes = row_axes(names, "Set", width=min(_WIDTH, 4 + 0.5 * len(sets)))
    for place, features in enumerate(sets, 1):
        colours = [ACCENT if name in features else _LINE for name in names]
        axes.scatter([place] * len(names), range(len(names)), s=70, c=colours)
    axes.set_xticks(range(1, len(sets) + 1))
    axes.set_xlim(0.5, len(sets) + 0.5)
    axes.grid(False)
    return figure


def step_plot(
    x: Sequence[float], y: Sequence[float], x_label: str, y_label: str, filled: Sequence[bool] = ()
) -> Figure:
    """Steps that end in a dot or, with `filled`, have a filled or a hollow dot at each point."""
    figure, axes = xy_axes(x_label, y_label)
    axes.step(x, y, where="post", color=ACCENT, linewidth=1.2)
    faces = [ACCENT if full else "white" for full in filled or [True]]
    axes.scatter(x[-len(faces) :], y[-len(faces) :], s=24, c=faces, edgecolors=ACCENT, zorder=3)
    whole = all(float(value).is_integer() for value in x)
    axes.xaxis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5, 10], integer=whole))
    return figure


class CalibrationGroup(NamedTuple):
    """Rows with similar predictions: their mean prediction, and their outcome with its interval."""

    rows: int
    predicted: float
    observed: float
    low: float
    high: float


def calibration_plot(panels: Mapping[str, Sequence[CalibrationGroup]], as_shares: bool) -> Figure:
    """Outcomes against predictions, in a panel for each title. The diagonal is perfect."""
    across = min(len(panels), 3)
    down, side = -(-len(panels) // across), 4.4 if across == 1 else _WIDTH / across
    figure = _Picture(figsize=(side * across, 3.3 * down))
    for place, (title, groups) in enumerate(panels.items()):
        row, column = divmod(place, across)
        left, bottom = (column + 0.8 / side) / across, (down - row - 1 + 0.17) / down
        axes = figure.add_axes((left, bottom, (1 - 1 / side) / across, 0.72 / down))
        _style(axes, "Predicted")
        axes.set_ylabel("Observed", color=SOFT)
        name = _shortened(title, 14 + 30 // across)
        axes.set_title(name, parse_math=False, fontfamily=_fonts(), fontsize=10, color=_INK)
        _, predicted, observed, low, high = zip(*groups, strict=True)
        ends = min(*low, *predicted), max(*high, *predicted)
        axes.plot(ends, ends, color=SOFT, linestyle=":", linewidth=1)
        axes.vlines(predicted, low, high, color=ACCENT, linewidth=1.2)
        axes.scatter(predicted, observed, s=24, color=ACCENT, zorder=3)
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_locator(MaxNLocator(6 if across == 1 else 5, steps=[1, 2, 5, 10]))
            if as_shares:
                axis.set_major_formatter(lambda share, _: f"{100 * share:.4g}%")
    return figure


def xy_axes(x_label: str, y_label: str) -> tuple[Figure, Axes]:
    """Empty axes for one number against another."""
    figure, axes = _figure(_WIDTH, 2.8, 0.9, _shortened(x_label, 90))
    axes.set_ylabel(y_label, color=SOFT)
    return figure, axes


def as_image(figure: Figure) -> str:
    """A data address of SVG. Its text stays text, so the browser finds a font for any script."""
    page = io.BytesIO()
    settings = matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "fsconstraints"})
    with _ONE_AT_A_TIME, settings, quietly(UserWarning):  # Of glyphs that our fonts lack.
        figure.savefig(page, format="svg", metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(page.getvalue()).decode()


def row_axes(names: Sequence[str], title: str, width: float = _WIDTH) -> tuple[Figure, Axes]:
    """Axes with a row for each name, from the top."""
    labels, n = list(map(_shortened, names)), max(1, len(names))
    margin = 0.2 + _CHARACTER * max(map(cell_len, labels), default=0)
    figure, axes = _figure(max(width, margin + 1.5), _ROW * n, margin, title)
    axes.set_yticks(range(len(labels)), labels, parse_math=False, fontfamily=_fonts(), color=_INK)
    axes.set_ylim(n - 0.5, -0.5)
    axes.grid(False, axis="y")
    return figure, axes


def _figure(width: float, height: float, margin: float, title: str) -> tuple[Figure, Axes]:
    """Margins are fixed, as the fonts that a browser will use cannot be measured here."""
    below, whole = 0.55, height + 0.65
    figure = _Picture(figsize=(width, whole))
    axes = figure.add_axes(
        (margin / width, below / whole, 1 - (margin + 0.3) / width, height / whole)
    )
    _style(axes, title)
    return figure, axes


def _style(axes: Axes, title: str) -> None:
    axes.spines[:].set_visible(False)
    axes.tick_params(length=0, labelsize=9.5, labelcolor=SOFT, pad=6)
    axes.grid(color=_LINE, linewidth=0.8)
    axes.set_axisbelow(True)
    axes.set_xlabel(title, parse_math=False, fontfamily=_fonts(), color=SOFT)


def _shortened(name: str, length: int = _LONG_NAME) -> str:
    """Long names often differ only at one end, so the middle goes."""
    name, end = printable(name), length // 2
    return name if len(name) <= length + 1 else f"{name[:end]}…{name[-end:]}"


@functools.cache
def _fonts() -> list[str]:
    installed = set(font_manager.get_font_names())
    return ["sans-serif", *(name for name in _WIDE_FONTS if name in installed)]
