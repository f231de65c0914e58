"""Process-wide settings for labelling a stream of frames. Our own programs apply them; importing seg_core does not."""

from __future__ import annotations

import ctypes
import os
import sys
import warnings

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3
LARGEST_REUSED_BYTES = 32 << 20


def tune_for_streaming() -> None:
    """Call it before NumPy and OpenCV are imported."""
    # We report unreadable and oversized images ourselves, in one line.
    os.environ.setdefault("OPENCV_LOG_LEVEL", "SILENT")
    warnings.filterwarnings("ignore", "Image size .* exceeds limit")
    warnings.filterwarnings("ignore", category=UserWarning, module=r"PIL\.")
    # Idle BLAS and OpenCV threads would spin on the cores that the engine needs.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    os.environ.setdefault("OPENCV_FOR_THREADS_NUM", "1")
    # OpenVINO imports its optional model converter, which we never use, for 0.1 s and 11 MB.
    sys.modules.setdefault("openvino.tools.ovc", None)  # type: ignore[arg-type]
    # glibc would hand each frame's buffers back to the kernel, and then fault every page in again.
    libc = ctypes.CDLL(None)
    libc.mallopt(M_MMAP_THRESHOLD, LARGEST_REUSED_BYTES)
    libc.mallopt(M_TRIM_THRESHOLD, 4 * LARGEST_REUSED_BYTES)


def return_free_memory() -> None:
    """Gives freed memory back to the system, as after building an engine or a change of frame size."""
    ctypes.CDLL(None).malloc_trim(0)
