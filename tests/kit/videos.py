"""Videos and packet streams in which each frame shows its own number."""

import av
import numpy as np

BITS, BAR = 8, 16
FRAMES_BETWEEN_KEYS = 10
CODEC_OPTIONS = {
    "libx264": {"x264-params": f"keyint={FRAMES_BETWEEN_KEYS}:scenecut=0:b-adapt=0:threads=1:"},
    "libx265": {
        "x265-params": f"keyint={FRAMES_BETWEEN_KEYS}:scenecut=0:b-adapt=0:log-level=none:pools=none:repeat-headers=1:"
    },
}


def numbered(number):
    """The number's bits as bars, above some noise that gives a frame bulk."""
    bars = np.repeat([220 if number >> bit & 1 else 30 for bit in range(BITS)], BAR).astype(np.uint8)
    rgb = np.tile(bars[None, :, None], (64, 1, 3))
    rgb[48:] = np.random.default_rng(number).integers(0, 256, (16, BITS * BAR, 1))
    return rgb


def number_shown(rgb):
    return sum(1 << bit for bit in range(BITS) if rgb[16, bit * BAR + BAR // 2, 1] > 127)


def _configure(context, b_frames, more=""):
    context.height, context.width = numbered(0).shape[:2]
    context.pix_fmt = "yuvj420p" if context.name == "mjpeg" else "yuv420p"
    options = CODEC_OPTIONS.get(context.name, {})
    context.options = {name: f"{value}bframes={b_frames}{more}" for name, value in options.items()}


def _encoded(encoder, ticks):
    for number, tick in enumerate(ticks):
        picture = av.VideoFrame.from_ndarray(numbered(number), format="rgb24")
        picture.pts = tick
        yield from encoder.encode(picture)
    yield from encoder.encode(None)


def write_video(path, count=40, codec="libx264", b_frames=2, ticks=None, rotation=0):
    """At 25 frames a second, or at the given multiples of 40 ms."""
    options = {"movflags": "faststart"} if path.suffix == ".mp4" else {}
    with av.open(str(path), "w", options=options) as container:
        stream = container.add_stream(codec, 25)
        _configure(stream.codec_context, b_frames)
        if rotation:
            stream.set_display_rotation(rotation)
        for packet in _encoded(stream, ticks or range(count)):
            container.mux(packet)
    return path


def stream_packets(codec="libx264", count=30, b_frames=0, more=""):
    """(number shown, bytes), in the order of sending."""
    encoder = av.CodecContext.create(codec, "w")
    encoder.framerate = 25
    _configure(encoder, b_frames, more)
    return [(packet.pts, bytes(packet)) for packet in _encoded(encoder, range(count))]
