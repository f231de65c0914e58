"""Source, node and viewer over ROS 2 on loopback: prints rate and latency, and writes an overlay video."""

from __future__ import annotations

import argparse
import os
import tempfile
import time
from contextlib import closing
from pathlib import Path

from seg_core.media.sizes import Size
from seg_core.media.source import DEFAULT_FPS
from seg_core.media.video import VideoWriter
from seg_core.model.drawn_street import draw_street
from seg_core.support.files import refuse_overwrite
from seg_ros.demo.local_run import keep_to_loopback
from seg_ros.process.main import Process

DRAWN_SIZE, DRAWN_SECONDS = Size(640, 360), 6


def _drawn_video(folder: Path) -> Path:
    print("Playing a street drawn by code, not real footage. For your own: make demo SOURCE=video.mp4", flush=True)
    with closing(VideoWriter(folder / "street.mp4", DEFAULT_FPS)) as video:
        for index in range(round(DRAWN_SECONDS * DEFAULT_FPS)):
            video.write(draw_street(DRAWN_SIZE, index / DEFAULT_FPS)[0])
    return folder / "street.mp4"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--source", default="", help="an image, folder, video or bag; by default a drawn street")
    parser.add_argument("--topic", default="", help="the image topic, in a bag with several")
    parser.add_argument("--out", default="", help="the video to write; by default a new one in runs/")
    arguments, process = parser.parse_args(), Process()
    process.end_on_signals()
    out = Path(arguments.out or time.strftime(f"runs/demo-%Y%m%d-%H%M%S-{os.getpid()}.mp4"))

    def demo() -> None:
        refuse_overwrite([out], None)
        keep_to_loopback()
        # Importing rclpy loads the middleware, so that must be chosen first.
        from seg_ros.demo.viewer import play_and_view

        with tempfile.TemporaryDirectory() as folder:
            play_and_view(process, Path(arguments.source or _drawn_video(Path(folder))), arguments.topic, out)

    process.guarded(demo)
    return process.report()


if __name__ == "__main__":
    raise SystemExit(main())
