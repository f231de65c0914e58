"""Filling a page's template. The page has no script and loads nothing, and every value is escaped."""

from __future__ import annotations

import base64
from typing import Any

import cv2
import jinja2
import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator, MultipleLocator

from seg_core.prediction.table import printable

PLOT_INCHES = 11
DOTS_PER_INCH = 100
MARGINS = {"left": 0.075, "right": 0.985}
TICK_SECONDS = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 14400)
MOST_TICKS = 10
PNG_OPTIONS = [cv2.IMWRITE_PNG_COMPRESSION, 6]


def clock_time(seconds: float, decimals: int = 1) -> str:
    """As `seg predict --start` takes it, such as 1:02.5."""
    minutes, rest = divmod(round(float(seconds), decimals), 60)
    hours, minutes = divmod(int(minutes), 60)
    text = f"{rest:0{3 + decimals if decimals else 2}.{decimals}f}"
    return f"{hours}:{minutes:02d}:{text}" if hours else f"{minutes}:{text}"


def data_uri(content: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


def new_figure(height_inches: float) -> Figure:
    figure = Figure((PLOT_INCHES, height_inches), DOTS_PER_INCH)
    FigureCanvasAgg(figure)
    return figure


def set_time_axis(axes: Any, start: float, end: float) -> None:
    axes.set_xlim(start, end)
    step = next((step for step in TICK_SECONDS if (end - start) / step <= MOST_TICKS), None)
    is_short = end - start < 3
    axes.xaxis.set_major_locator(MultipleLocator(step) if step and not is_short else MaxNLocator(6))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda seconds, _: clock_time(seconds, 2 if is_short else 0)))


def plot_uri(figure: Figure) -> str:
    """Without its alpha channel, a plot takes fewer bytes and less time."""
    canvas: Any = figure.canvas
    canvas.draw()
    bgr = cv2.cvtColor(np.asarray(canvas.buffer_rgba()), cv2.COLOR_RGBA2BGR)
    return data_uri(cv2.imencode(".png", bgr, PNG_OPTIONS)[1].tobytes(), "png")


def render(template: str, **values: Any) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("seg_core.reporting"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        clock=clock_time,
        thousands="{:,}".format,
        percent=lambda share: f"{100 * share:.3g}%",
        hex_color=lambda color: "#{:02x}{:02x}{:02x}".format(*color),
    )
    return printable(environment.get_template(template).render(values))
