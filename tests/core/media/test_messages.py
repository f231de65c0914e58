"""Cameras' serialised messages, whole and damaged."""

from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bags import STAMPS, TYPES, image, packed
from seg_core import SegError
from seg_core.media.messages import IMAGE, Header, read_compressed, read_header, read_pixels

PIXELS = np.arange(18, dtype=np.uint8).reshape(2, 3, 3)
MESSAGES = {
    "raw": image(STAMPS[0], PIXELS),
    **{name: packed(STAMPS[0], "h264", b"12345", name) for name in ("compressed", "foxglove", "ffmpeg")},
}


def serialised(message, little_endian=True):
    return bytes(TYPES.serialize_cdr(message, message.__msgtype__, little_endian=little_endian))


def content_of(kind, cdr):
    if kind == IMAGE:
        return read_pixels(cdr).tolist()
    format_text, data = read_compressed(kind, cdr)
    return format_text, bytes(data)


@pytest.mark.parametrize("name", MESSAGES)
@pytest.mark.parametrize(("little_endian", "padding"), [(True, 0), (False, 0), (True, 64)])
def test_either_byte_order_and_trailing_padding(name, little_endian, padding):
    cdr = serialised(MESSAGES[name], little_endian) + bytes(padding)
    assert read_header(cdr) == Header(STAMPS[0], b"eye")
    assert content_of(MESSAGES[name].__msgtype__, cdr) == (PIXELS.tolist() if name == "raw" else ("h264", b"12345"))


def test_rgb8_pixels_are_not_copied():
    cdr = serialised(MESSAGES["raw"])
    assert np.shares_memory(read_pixels(cdr), np.frombuffer(cdr, np.uint8))


def test_a_frame_id_need_not_be_utf8():
    cdr = serialised(MESSAGES["raw"]).replace(b"eye", b"\xe9ye")
    assert read_header(cdr).frame_id == b"\xe9ye" and np.array_equal(read_pixels(cdr), PIXELS)


def test_a_corrupt_stamp_still_fits_a_time_message():
    message = image(0, PIXELS)
    message.header.stamp.sec, message.header.stamp.nanosec = 2**31 - 1, 2**32 - 1
    assert divmod(read_header(serialised(message)).stamp_ns, 10**9) == (2**31 - 1, 10**9 - 1)


@pytest.mark.parametrize("name", MESSAGES)
def test_a_message_cut_anywhere_is_refused(name):
    cdr = serialised(MESSAGES[name])
    for length in range(len(cdr)):
        assert read_header(cdr[:length]) == (Header(STAMPS[0], b"eye") if length >= 20 else Header(0, b""))
        with pytest.raises(SegError, match="cut short"):
            content_of(MESSAGES[name].__msgtype__, cdr[:length])


@given(st.sampled_from(list(MESSAGES)), st.integers(0, 60), st.binary(min_size=1, max_size=8))
def test_overwritten_bytes_raise_nothing_but_our_own_error(name, offset, junk):
    cdr = serialised(MESSAGES[name])
    cdr = cdr[:offset] + junk + cdr[offset + len(junk) :]
    assert len(read_header(cdr).frame_id) < len(cdr)
    with suppress(SegError):
        content_of(MESSAGES[name].__msgtype__, cdr)
