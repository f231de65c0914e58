"""The blind check: its time at 1280x720, and its false alarms. python -m benchmarks.blindness FOLDER"""

from __future__ import annotations

import time
from pathlib import Path
from statistics import median

import click
import numpy as np

from seg_core.media.images import list_images, read_rgb, resize
from seg_core.media.sizes import Size
from seg_core.runtime.blindness import blindness, sample_of


def in_headlights(rgb: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Nearly black but for a pool of light on the road ahead, with a sensor's noise."""
    down, across = np.ogrid[: 1 : rgb.shape[0] * 1j, : 1 : rgb.shape[1] * 1j]  # type: ignore[misc]
    beam = np.exp(-(((across - 0.5) / 0.22) ** 2) - ((down - 0.72) / 0.15) ** 2)[..., None]
    return np.clip(rgb * (0.8 * beam + 0.01) + random.normal(2, 1.5, beam.shape), 0, 255).astype(np.uint8)


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, path_type=Path))
@click.option("--headlights", is_flag=True, help="Darken all but the road ahead.")
def main(folder: Path, headlights: bool) -> None:
    seconds = []
    blind = 0
    for path in list_images(folder, recursive=True):
        rgb = resize(read_rgb(path), Size(1280, 720))
        if headlights:
            rgb = in_headlights(rgb, np.random.default_rng(0))
        began = time.perf_counter()
        sample = sample_of(rgb)
        blind += sample is not None and blindness(sample) is not None
        seconds.append(time.perf_counter() - began)
    click.echo(f"{1000 * median(seconds):.2f} ms a frame; {blind} of {len(seconds)} frames taken for blind")


if __name__ == "__main__":
    main()
