"""Opening one video track of a file."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import av
from av.stream import Disposition

from seg_core.support.errors import SegError

# FFmpeg would render a text file as a video of a terminal.
TEXT_FORMATS = {"tty", "bin", "xbin", "adf", "idf"}
# A playlist must not reach the network. With sortdts an AVI is read by its index, so a hole does not shift its frames.
DEMUXER_OPTIONS = {"protocol_whitelist": "file", "fflags": "+sortdts"}
COVERS_AND_TILES = Disposition.attached_pic | Disposition.timed_thumbnails | Disposition.dependent


def not_a_video(path: Path) -> SegError:
    return SegError(f"{path} is not a video, an image or a bag, or is too truncated or corrupt to be read")


@contextmanager
def video_tracks(path: Path) -> Iterator[list[Any]]:
    """At least one, in the file's order."""
    # A file object, so that FFmpeg does not take the name for a URL or a pattern.
    with path.open("rb") as file:
        try:
            container = av.open(file, "r", metadata_errors="ignore", container_options=DEMUXER_OPTIONS)
        except (av.FFmpegError, OSError, ValueError):
            raise not_a_video(path) from None
        with container:
            streams = [stream for stream in container.streams.video if stream.codec_context]
            streams = [stream for stream in streams if not stream.disposition & COVERS_AND_TILES]
            if not streams or container.format.name in TEXT_FORMATS:
                raise not_a_video(path)
            # A track of one frame is a poster, and a track without a size was declared but never recorded.
            yield [stream for stream in streams if stream.frames != 1 and stream.width] or streams


@contextmanager
def video_stream(path: Path, track: int) -> Iterator[Any]:
    """`track` counts from 0."""
    with video_tracks(path) as tracks:
        yield tracks[track]


def choose_track(path: Path, wanted: str | None) -> tuple[int, str]:
    """`wanted` counts from 1, as players do. Returns the index, and a remark if we chose among several."""
    with video_tracks(path) as tracks:
        numbers = [str(number) for number in range(1, len(tracks) + 1)]
        sizes = [f"{number} ({track.width}x{track.height})" for number, track in zip(numbers, tracks, strict=True)]
        defaults = [index for index, track in enumerate(tracks) if track.disposition & Disposition.default]
    if wanted and wanted not in numbers:
        raise SegError(f"{path} is not a bag but a video, so its topic is the number of a track: {', '.join(sizes)}")
    if wanted or len(numbers) == 1:
        return numbers.index(wanted or "1"), ""
    track = defaults[0] if defaults else 0
    listing = f"{path} has the video tracks {', '.join(sizes)}"
    return track, f"{listing}; track {numbers[track]} is read, unless another's number is given as the topic"
