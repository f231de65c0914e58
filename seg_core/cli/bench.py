from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

from seg_core.cli import options
from seg_core.support.errors import SegError, describe

if TYPE_CHECKING:
    from seg_core.evaluation.timing import Timing

BASELINE_FRAMES = 10
HEADINGS = f"{'backend':<27}{'p50 ms':>8}{'p99 ms':>8}{'FPS':>7}{'speed':>8}{'as FP32':>9}{'GPU MB':>8}  stages, ms"


def _row(name: object, timing: Timing, baseline: Timing | None) -> str:
    speed = f"{baseline.p50_ms / timing.p50_ms:7.1f}x" if baseline else " " * 8
    return f"{name!s:<27}{timing.p50_ms:8.2f}{timing.p99_ms:8.2f}{1000 / timing.p50_ms:7.1f}{speed}"


@click.command("bench", epilog="Example: seg bench --camera 1920x1080")
@click.option("--camera", default="1280x720", metavar="WxH", help="The frame size.")
@click.option("--frames", default=50, type=click.IntRange(1), help="How many frames to time.")
@options.engine_options
def command(camera: str, frames: int, **engine: Any) -> None:
    """Time each backend, from a frame in memory to labels and overlay in memory."""
    from seg_core.evaluation.timing import exact_labels, gpu_megabytes_in_use, time_baseline, time_segmenter
    from seg_core.media.sizes import parse_size
    from seg_core.model.drawn_street import draw_street
    from seg_core.model.folder import load_model
    from seg_core.runtime.backends.gpus import gpu_names
    from seg_core.runtime.backends.registry import candidates
    from seg_core.runtime.segmenter import Segmenter, chosen_size
    from seg_core.runtime.view import View

    rgb = draw_street(parse_size(camera))[0]
    model = load_model(engine["model"])
    view = View.of(model, parse_size(camera), size=chosen_size(model, engine["size"]))
    size = view.input_size
    exact = exact_labels(model, view, rgb)
    backends, passed_over = candidates(model, engine["backend"], engine["precision"], engine["gpu"])
    gpu = backends[0].gpu
    machine = "the CPU" if gpu is None else gpu_names()[gpu]
    click.echo(f"{model.info.network} on {machine}: camera {camera}, network input {size}, {frames} frames")
    click.echo(HEADINGS)
    baseline = None
    try:
        baseline = time_baseline(model, rgb, size, gpu, min(frames, BASELINE_FRAMES))
        click.echo(_row("baseline: eager FP32 torch", baseline, baseline))
    except (SegError, ImportError) as error:
        passed_over["the baseline"] = describe(error)
    timed = 0
    # The CPU backends would take most of a GPU benchmark's time.
    for backend in (backend for backend in backends if backend.gpu == gpu):
        try:
            idle = gpu_megabytes_in_use(backend)
            segmenter = Segmenter(model.folder, backend.name, backend.precision, size, engine["gpu"], options.say)
            timing = time_segmenter(segmenter, rgb, frames)
        except (SegError, ImportError) as error:
            passed_over[str(backend)] = describe(error).removeprefix(f"{backend}: ")
            continue
        agreement = (timing.labels == exact).mean()
        memory = gpu_megabytes_in_use(backend) - idle
        stages = ", ".join(f"{name} {ms:.2f}" for name, ms in timing.stage_ms.items())
        click.echo(f"{_row(backend, timing, baseline)}{agreement:9.2%}{memory:8.0f}  {stages}")
        timed += 1
        del segmenter
    for name, reason in passed_over.items():
        click.echo(f"Not timed: {name}: {reason}")
    if not timed:
        raise SegError("no backend could be timed")
