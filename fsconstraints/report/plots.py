"""Results and answers as matplotlib figures. They use no window and no global state."""

from __future__ import annotations

import base64
import functools
import io
import threading
from collections.abc import Sequence

import matplotlib
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter
from rich.cells import cell_len

from fsconstraints.core.answer import Answer
from fsconstraints.core.errors import Error
from fsconstraints.core.result import Result
from fsconstraints.core.text import printable
from fsconstraints.explain.frontier import Frontier
from fsconstraints.explain.performance import Performance
from fsconstraints.explain.stability import SHOWN, Stability
from fsconstraints.report.text import features_by_use
from fsconstraints.rl.acquire.curve import Curve
from fsconstraints.runtime.progress import quietly

_ACCENT, _SOFT, _LINE, _INK = "#22619b", "#5b6875", "#dde3e9", "#1c2733"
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


def matrix_plot(result: Result) -> Figure:
    names = features_by_use(result)
    figure, axes = _rows(names, "Set", width=min(_WIDTH, 4 + 0.5 * len(result)))
    for place, selection in enumerate(result, 1):
        colours = [_ACCENT if name in selection.features else _LINE for name in names]
        axes.scatter([place] * len(names), range(len(names)), s=70, c=colours)
    axes.set_xticks(range(1, len(result) + 1))
    axes.set_xlim(0.5, len(result) + 0.5)
    axes.grid(False)
    return figure


def curve_plot(result: Result) -> Figure:
    figure, axes = _figure(_WIDTH, 2.8, 0.9, "Sets scored")
    axes.step(range(1, len(result.curve) + 1), result.curve, where="post", color=_ACCENT)
    axes.plot(len(result.curve), result.curve[-1], "o", color=_ACCENT)
    axes.set_ylabel("Best search score", color=_SOFT)
    axes.xaxis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5, 10], integer=True))
    return figure


@functools.singledispatch
def plot(answer: Answer) -> Figure:
    raise Error(f"{type(answer).__name__} has no plot. Print it, or use to_dict().")


@plot.register
def _frontier(frontier: Frontier) -> Figure:
    """Steps, since nothing better lies between two points. Unproven points are hollow."""
    figure, axes = _figure(_WIDTH, 2.8, 0.9, _shortened(frontier.name, 90))
    costs, scores = [float(p.cost) for p in frontier], [p.objective for p in frontier]
    faces = [_ACCENT if point.status == "optimal" else "white" for point in frontier]
    axes.step(costs, scores, where="post", color=_ACCENT, linewidth=1.2)
    axes.scatter(costs, scores, s=24, c=faces, edgecolors=_ACCENT, zorder=3)
    axes.set_ylabel("Search score", color=_SOFT)
    whole = all(map(float.is_integer, costs))
    axes.xaxis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5, 10], integer=whole))
    return figure


@plot.register
def _performance(performance: Performance) -> Figure:
    labels = [*(f"Set {i + 1}" for i in range(len(performance.sets))), "All features"]
    title = f"{performance.title} {performance.metric} ({performance.spread.lower()})"
    figure, axes = _rows(labels, title)
    axes.axvline(performance.all_features.value, color=_SOFT, linestyle=":", linewidth=1)
    for place, score in enumerate([*performance.sets, performance.all_features]):
        colour = _ACCENT if place < len(performance.sets) else _SOFT
        if score.low is not None and score.high is not None:
            axes.plot([score.low, score.high], [place, place], color=colour, linewidth=2)
        axes.plot(score.value, place, "o", color=colour, markersize=7)
    return figure


@plot.register
def _stability(stability: Stability) -> Figure:
    shown = dict(list(stability.frequencies.items())[:SHOWN])
    figure, axes = _rows(list(shown), "Share of resamples whose best set has the feature")
    bars = axes.barh(range(len(shown)), list(shown.values()), height=0.6, color=_ACCENT)
    axes.bar_label(bars, fmt="{:.0%}", padding=4, color=_SOFT, fontsize=9)
    axes.set_xlim(0, 1.06)
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    return figure


@plot.register
def _costly(curve: Curve) -> Figure:
    """Beaten models are hollow. Test figures, if any, are those of the unbeaten ones."""
    figure, axes = _figure(_WIDTH, 2.8, 0.9, "Mean cost of a case")
    costs, accuracies = [p.cost for p in curve], [p.accuracy for p in curve]
    axes.plot(costs, accuracies, "o-", color=_ACCENT, linewidth=1.2, label="Validation")
    for point in curve.beaten:
        axes.plot(point.cost, point.accuracy, "o", color=_ACCENT, markerfacecolor="white")
    if tests := [(p.test.mean_cost, p.test.weighted_accuracy) for p in curve if p.test]:
        axes.plot(*zip(*tests, strict=True), "s:", color=_SOFT, label="Test")
    axes.set_ylabel("Accuracy", color=_SOFT)
    axes.legend(frameon=False, loc="lower right")
    return figure


def as_image(figure: Figure) -> str:
    """A data address of SVG. Its text stays text, so the browser finds a font for any script."""
    page = io.BytesIO()
    settings = matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "fsconstraints"})
    with _ONE_AT_A_TIME, settings, quietly(UserWarning):  # Of glyphs that our fonts lack.
        figure.savefig(page, format="svg", metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(page.getvalue()).decode()


def _rows(names: Sequence[str], title: str, width: float = _WIDTH) -> tuple[Figure, Axes]:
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
    axes.spines[:].set_visible(False)
    axes.tick_params(length=0, labelsize=9.5, labelcolor=_SOFT, pad=6)
    axes.grid(color=_LINE, linewidth=0.8)
    axes.set_axisbelow(True)
    axes.set_xlabel(title, parse_math=False, fontfamily=_fonts(), color=_SOFT)
    return figure, axes


def _shortened(name: str, length: int = _LONG_NAME) -> str:
    """Long names often differ only at one end, so the middle goes."""
    name, end = printable(name), length // 2
    return name if len(name) <= length + 1 else f"{name[:end]}…{name[-end:]}"


@functools.cache
def _fonts() -> list[str]:
    installed = set(font_manager.get_font_names())
    return ["sans-serif", *(name for name in _WIDE_FONTS if name in installed)]
