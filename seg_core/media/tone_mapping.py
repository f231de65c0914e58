"""Bringing HDR and wide-gamut pictures to the SDR colours that networks are trained on."""

from __future__ import annotations

import threading
from contextlib import suppress
from functools import lru_cache
from typing import Any

import av
import numpy as np
from av.filter import Graph
from av.video.reformatter import ColorPrimaries, ColorTrc

HDR_CURVES = (ColorTrc.SMPTE2084, ColorTrc.ARIB_STD_B67)
WIDE_GAMUTS = (ColorPrimaries.BT2020, ColorPrimaries.SMPTE431, ColorPrimaries.SMPTE432)


@lru_cache(maxsize=8)
def _sdr_filter(width: int, height: int, pixel_format: str, curve: int, gamut: int) -> tuple[Graph, threading.Lock]:
    """One for each size and colour space, since each change makes FFmpeg rebuild its lookup table, for 2 s.

    A filter, because reformat() converts no colours in PyAV 17, which is the last for Python 3.10.
    """
    target = "out_primaries=bt709:out_transfer=bt709" if curve in HDR_CURVES else "out_primaries=bt709"
    graph = Graph()
    source = graph.add("buffer", f"video_size={width}x{height}:pix_fmt={pixel_format}:time_base=1")
    graph.link_nodes(source, graph.add("scale", target), graph.add("format", "rgb24"), graph.add("buffersink"))
    graph.configure()
    return graph, threading.Lock()


def _needs_mapping(curve: int, gamut: int) -> bool:
    return curve in HDR_CURVES or gamut in WIDE_GAMUTS


def _tone_map(rgb: np.ndarray, curve: int, gamut: int) -> np.ndarray:
    """HDR's reference white becomes white."""
    # A new frame has no mastering metadata, by which FFmpeg would darken the picture.
    picture = av.VideoFrame.from_numpy_buffer(rgb, format="rgb24" if rgb.dtype == np.uint8 else "rgb48le")
    # FFmpeg refuses some of the curves that SDR files state.
    picture.color_trc = curve if curve in HDR_CURVES else ColorTrc.UNSPECIFIED
    picture.color_primaries = gamut
    graph, lock = _sdr_filter(picture.width, picture.height, picture.format.name, curve, gamut)
    with lock:
        graph.vpush(picture)
        sdr = graph.vpull()
    return np.ascontiguousarray(sdr.to_ndarray())


def video_frame_to_sdr(picture: av.VideoFrame) -> np.ndarray:
    if _needs_mapping(picture.color_trc, picture.color_primaries):
        deep = np.ascontiguousarray(picture.to_ndarray(format="rgb48le", threads=1))
        return _tone_map(deep, picture.color_trc, picture.color_primaries)
    return np.ascontiguousarray(picture.to_ndarray(format="rgb24", threads=1))


def _curve_and_gamut(image: Any) -> tuple[int, int]:
    if stated := image.info.get("nclx_profile"):
        return stated["transfer_characteristics"], stated["color_primaries"]
    if image.format == "AVIF" and image.filename:  # Pillow does not report them.
        with suppress(av.FFmpegError, IndexError), open(image.filename, "rb") as file, av.open(file, "r") as container:
            context = container.streams.video[0].codec_context
            return context.color_trc, context.color_primaries
    return ColorTrc.UNSPECIFIED, ColorPrimaries.UNSPECIFIED


def still_to_sdr(image: Any, rgb: np.ndarray) -> np.ndarray:
    """`rgb` is what Pillow has decoded from an AVIF or HEIF image."""
    curve, gamut = _curve_and_gamut(image)
    return _tone_map(rgb, curve, gamut) if _needs_mapping(curve, gamut) else rgb
