"""Rate and memory of `seg predict` on a video, and on ten times as much: python -m benchmarks.predict VIDEO"""

from __future__ import annotations

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np

from seg_core.media.opening import open_source
from seg_core.media.video import VideoWriter

FPS = 30
# The child reads its own peak, because the one that wait4 reports starts from its parent's.
MEASURED_COMMAND = """
import pathlib, sys
from seg_core.cli import main
code = main(sys.argv[1:])
print(pathlib.Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
sys.exit(code)
"""


def measured(*arguments: str) -> tuple[float, float]:
    """The seconds and the peak megabytes of a seg command."""
    began = time.monotonic()
    printed = subprocess.check_output([sys.executable, "-c", MEASURED_COMMAND, *arguments], text=True)
    return time.monotonic() - began, int(printed.split()[-1]) * 1024 / 1e6


def looped(path: Path) -> Iterator[np.ndarray]:
    source = open_source(path)
    while True:
        yield from (frame.read() for frame in source.frames())


def compare_lengths(write: Callable[[Path, int], None], frames: int, options: Sequence[str] = ()) -> None:
    """`write` makes a source of so many frames. The single frame's run is the start-up, which the rates leave out."""
    start_up = 0.0
    # The first run also fills the engine cache.
    for index, count in enumerate((1, 1, frames, 10 * frames)):
        with tempfile.TemporaryDirectory() as folder:
            write(Path(folder, "in"), count)
            seconds, megabytes = measured("predict", f"{folder}/in", "--out", f"{folder}/out", *options)
            if len(list(Path(folder, "out/labels").iterdir())) != count:
                raise SystemExit(f"not all of {count} frames were labelled")
        if index < 2:
            start_up = seconds
        else:
            rate = (count - 1) / (seconds - start_up)
            print(
                f"{count} frames: {seconds:.1f} s, of which {start_up:.1f} to start; {rate:.1f} FPS; {megabytes:.0f} MB"
            )


def write_video(source: Path, path: Path, count: int) -> None:
    with closing(VideoWriter(path, FPS)) as video:
        for rgb in islice(looped(source), count):
            video.write(rgb)


if __name__ == "__main__":
    compare_lengths(partial(write_video, Path(sys.argv[1])), frames=100)
