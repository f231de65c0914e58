"""The page on a recording of the node's topics."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib import colormaps

from seg_core.media.bags.bag import Bag
from seg_core.prediction.table import stamp_text
from seg_core.reporting.page import MARGINS, new_figure, plot_uri, render, set_time_axis
from seg_core.reporting.timings import CameraTimings, TimingRecording

COLUMNS = 1000
POINTS_IN_A_PIXEL = 0.72
BAR_POINTS_RANGE = (1.5, 20)
WORST_FRAMES = 20
MOST_DROPS_LISTED = 50
MOST_CHANGES_LISTED = 500
# Drops with no more than this between them are one burst.
BURST_SECONDS = 1.0
PAUSE_IN_USUAL_GAPS = 5
BEFORE_ARRIVAL = "before arrival"
BETWEEN_STAGES = "between stages"
TOTAL_COLORS = {"latency_ms": (20, 100, 210), "processing_ms": (120, 120, 120)}
DROP_COLOR = (200, 30, 30)


class WorstFrame(NamedTuple):
    seconds: float
    stamp: str
    times: list[float]
    cause: str


class Burst(NamedTuple):
    start: float
    end: float
    dropped: int
    rejected: int


class TimingSection(NamedTuple):
    camera: CameraTimings
    plot: str
    legend: dict[str, Sequence[int]]
    percentiles: dict[str, list[float]]
    worst: list[WorstFrame]
    bursts: list[Burst]
    pauses: list[tuple[float, float]]


def _latency_parts(camera: CameraTimings) -> pd.DataFrame:
    """Each frame's stages, plus the time before its arrival and between stages, which add up to its latency."""
    frames = camera.frames
    parts = frames[camera.stages].fillna(0).rename(columns=lambda name: name.removesuffix("_ms"))
    parts[BETWEEN_STAGES] = (frames["processing_ms"] - parts.sum(axis=1)).clip(lower=0)
    if "latency_ms" in frames:
        parts.insert(0, BEFORE_ARRIVAL, (camera.delay_ms - frames["processing_ms"]).clip(lower=0))
    return parts.fillna(0)


def _plot(camera: CameraTimings, parts: pd.DataFrame, colors: dict[str, Sequence[int]], end: float) -> str:
    """Each column of pixels shows its worst frame, so that no spike is averaged away."""
    seconds = camera.frames["seconds"]
    column = (seconds / end * COLUMNS).astype(int)
    worst = camera.delay_ms.fillna(0).groupby(column).idxmax().to_numpy()
    figure = new_figure(5)
    figure.subplots_adjust(**MARGINS, bottom=0.06, top=0.98, hspace=0.1)
    axes: Any = figure.subplots(3, sharex=True, height_ratios=(3, 3, 1))
    total_axes, stage_axes, loss_axes = axes

    for name in reversed(camera.totals):
        color = np.divide(TOTAL_COLORS[name], 255)
        total_axes.plot(seconds[worst], camera.frames[name][worst], ".", markersize=5, color=color, clip_on=False)
    # Each frame is a stack of bars, as wide as the usual time between frames.
    period = camera.gap_ms.median() / 1000 if len(seconds) > 1 else 0
    bar_points = np.clip(period / end * COLUMNS * POINTS_IN_A_PIXEL, *BAR_POINTS_RANGE)
    tops = parts.loc[worst].cumsum(axis=1)
    for name in reversed(parts.columns):
        stage_axes.vlines(seconds[worst], 0, tops[name], color=np.divide(colors[name], 255), linewidth=bar_points)
    lost = (camera.increments("dropped") + camera.increments("rejected")).groupby(column).sum()
    loss_axes.vlines(seconds[worst], 0, lost, color=np.divide(DROP_COLOR, 255), linewidth=2)
    loss_axes.set_ylim(0, max(lost.max(), 1) * 1.1)
    loss_axes.yaxis.get_major_locator().set_params(integer=True, nbins=2)

    for each, label in zip(axes, ("total, ms", "stages, ms", "lost frames"), strict=True):
        each.set_ylabel(label, fontsize=9)
        each.set_ylim(bottom=0)
        each.tick_params(labelsize=8)
        each.spines[["top", "right"]].set_visible(False)
    set_time_axis(loss_axes, 0, end)
    return plot_uri(figure)


def _worst_frames(camera: CameraTimings, parts: pd.DataFrame) -> list[WorstFrame]:
    """A frame's cause is the part that was furthest over its own median."""
    rows = camera.delay_ms.nlargest(WORST_FRAMES).index
    causes = (parts.loc[rows] - parts.median()).idxmax(axis=1)
    times = camera.frames[camera.totals].join(parts)
    seconds, stamps = camera.frames["seconds"], camera.frames["stamp_ns"]
    return [
        WorstFrame(seconds[row], stamp_text(int(stamps[row])), times.loc[row].tolist(), causes[row]) for row in rows
    ]


def _bursts(camera: CameraTimings) -> list[Burst]:
    """A frame is lost some time between the two labelled ones around it."""
    seconds = camera.frames["seconds"]
    counts = {name: camera.increments(name) for name in ("dropped", "rejected")}
    losses = pd.DataFrame({"start": seconds.shift(), "end": seconds, **counts}).query("dropped + rejected > 0")
    is_new = losses["start"] - losses["end"].shift() > BURST_SECONDS
    bursts = losses.groupby(is_new.cumsum()).agg({"start": "min", "end": "max", "dropped": "sum", "rejected": "sum"})
    return [Burst(*row) for row in bursts.itertuples(index=False)]


def _pauses(camera: CameraTimings) -> list[tuple[float, float]]:
    """The longest gaps between results, as start and milliseconds. A silent camera shows only in these."""
    gaps = camera.gap_ms.dropna()
    long = gaps[gaps > PAUSE_IN_USUAL_GAPS * gaps.median()].nlargest(WORST_FRAMES) if len(gaps) else gaps
    return [(camera.frames["seconds"][row] - gap / 1000, gap) for row, gap in long.items()]


def _section(camera: CameraTimings, end: float) -> TimingSection:
    parts = _latency_parts(camera)
    palette = colormaps["tab10"](np.arange(len(parts.columns)) % 10, bytes=True)[:, :3].tolist()
    colors = dict(zip(parts.columns, palette, strict=True))
    percentiles = {
        name.removesuffix("_ms"): camera.frames[name].quantile([0.5, 0.95, 0.99, 1]).tolist()
        for name in (*camera.totals, *camera.stages)
    }
    plot = _plot(camera, parts, colors, end)
    return TimingSection(
        camera, plot, colors, percentiles, _worst_frames(camera, parts), _bursts(camera), _pauses(camera)
    )


def latency_page(bag: Bag, run: TimingRecording) -> str:
    end = max(run.seconds, 0.1) * 1.005
    return render(
        "latency.html",
        name=bag.path.resolve().name,
        damage=bag.findings.damage,
        sections=[_section(camera, end) for camera in run.cameras],
        changes=run.changes,
        total_colors=TOTAL_COLORS,
        most_drops=MOST_DROPS_LISTED,
        most_changes=MOST_CHANGES_LISTED,
    )
