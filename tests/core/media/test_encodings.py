import io
import re
import struct

import cv2
import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from PIL import Image

from cameras import BAYER, ENCODINGS, GREY, PLAIN, camera_message
from cv_bridge_judge import judge
from helpers import street
from seg_core import SegError
from seg_core.media.bit_depth import BitDepth
from seg_core.media.encodings import decode_compressed, decode_raw
from seg_core.media.images import encode_image

RGB = street(64, 48)[0]
JPEG, PNG = encode_image(RGB, ".jpg"), encode_image(RGB, ".png")
sides, colors = st.integers(3, 40), st.tuples(*[st.integers(0, 255)] * 3)


@given(st.sampled_from(ENCODINGS), sides, sides, st.integers(0, 9), st.booleans(), colors)
def test_every_encoding_gives_the_colour_back(encoding, width, height, padding, big_endian, color):
    rgb = np.full((height, width, 3), color, np.uint8)
    decoded = decode_raw(**camera_message(rgb, encoding, padding, big_endian), depth=BitDepth(16))
    assert decoded.shape == rgb.shape and decoded.dtype == np.uint8
    assert np.abs(decoded.astype(int) - (color[1] if encoding in GREY else color)).max() <= 2


@pytest.mark.parametrize("encoding", [encoding for encoding in ENCODINGS if encoding not in GREY])
def test_every_encoding_keeps_the_picture_in_place(encoding):
    rgb = street(161, 121)[0]
    assert np.abs(decode_raw(**camera_message(rgb, encoding, 3)).astype(int) - rgb).mean() < 3


@given(st.sampled_from(ENCODINGS), sides, sides, st.integers(0, 3), st.sampled_from([-7, -1, 1, 2]))
def test_a_buffer_of_the_wrong_length_is_refused(encoding, width, height, padding, surplus):
    fields = camera_message(RGB[:height, :width], encoding, padding)
    length = len(fields["data"]) + surplus
    with pytest.raises(SegError, match=f"the buffer has {length} bytes"):
        decode_raw(**{**fields, "data": bytes(length)})


@given(st.sampled_from(ENCODINGS), st.integers(1, 2), st.integers(1, 7), st.booleans())
def test_a_sliver_of_an_image_is_decoded_unless_it_is_bayer(encoding, short, long, is_upright):
    width, height = (short, long) if is_upright else (long, short)
    fields = camera_message(np.full((height, width, 3), 128, np.uint8), encoding)
    if encoding in BAYER:
        with pytest.raises(SegError, match="at least 3x3"):
            decode_raw(**fields)
    else:
        decoded = decode_raw(**fields, depth=BitDepth(16))
        assert decoded.shape == (height, width, 3) and np.abs(decoded.astype(int) - 128).max() <= 2


def with_junk(data, place, junk):
    return data[:place] + junk + data[place + len(junk) :]


@given(st.integers(0, len(PNG) - 21), st.binary(min_size=1, max_size=8))
def test_any_damage_to_a_png_is_refused(place, junk):
    """Up to its last chunk, which holds nothing."""
    assume(with_junk(PNG, place, junk) != PNG)
    with pytest.raises(SegError, match="corrupt or truncated"):
        decode_compressed("png", with_junk(PNG, place, junk))


@given(st.integers(0, 900), st.binary(min_size=1, max_size=8))
def test_a_damaged_jpeg_is_refused_or_has_the_size_that_its_header_states(place, junk):
    """A JPEG has no checksum, so damage may still decode."""
    damaged = with_junk(JPEG, place, junk)
    try:
        rgb = decode_compressed("jpeg", damaged)
    except SegError as error:
        assert re.search("corrupt or truncated|over the limit of 8192", str(error))
    else:
        assert rgb.dtype == np.uint8 and rgb.shape == (*Image.open(io.BytesIO(damaged)).size[::-1], 3)


def test_decoding_matches_cv_bridge():
    known = [encoding for encoding in (*PLAIN, *BAYER, "yuv422") if not encoding.startswith("8U")]
    messages = [camera_message(RGB, name, big_endian=big) for name in known for big in (False, name.endswith("16"))]
    jpeg = {"format": "rgb8; jpeg compressed bgr8", "data": JPEG}
    *images, unpacked = judge([(fields, "rgb8") for fields in (*messages, jpeg)])
    for fields, image in zip(messages, images, strict=True):
        assert np.abs(decode_raw(**fields).astype(int) - image).max() <= 1, fields["encoding"]
    assert np.abs(decode_compressed(jpeg["format"], JPEG).astype(int) - unpacked).max() <= 1


@pytest.mark.parametrize("encoding", ["yuyv", "nv12"])
def test_an_odd_width_may_stop_within_its_last_pair(encoding):
    fields = camera_message(np.full((4, 5, 3), (200, 30, 90), np.uint8), encoding)
    rows = np.frombuffer(fields["data"], np.uint8).reshape(-1, fields["step"])[:, : 10 if encoding == "yuyv" else 5]
    decoded = decode_raw(**{**fields, "step": rows.shape[1], "data": rows.tobytes()})
    assert np.abs(decoded.astype(int) - (200, 30, 90)).max() <= 2


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"data": b""}, "has 0 bytes"),
        ({"data": bytes(100)}, "has 100 bytes"),
        ({"step": 64}, "step is 64"),
        ({"step": 200}, "step 200"),
        ({"width": 0}, "empty"),
        ({"width": 8193}, "limit of 8192"),
        ({"encoding": "32FC1"}, "depth"),
        ({"encoding": "h264"}, "unknown encoding 'h264'"),
    ],
)
def test_bad_frames_are_refused_with_the_cause(change, cause):
    with pytest.raises(SegError, match=cause):
        decode_raw(**{**camera_message(RGB, "rgb8"), **change})


def test_compressed_channel_orders_and_bayer():
    assert np.array_equal(decode_compressed("png", PNG), RGB)
    assert np.array_equal(decode_compressed("rgb8; png compressed rgb8", cv2.imencode(".png", RGB)[1].tobytes()), RGB)
    for encoding, kind in (("bayer_gbrg8", np.uint8), ("bayer_rggb16", np.uint16)):
        fields = camera_message(RGB, encoding)
        mosaic = cv2.imencode(".png", np.frombuffer(fields["data"], kind).reshape(48, 64))[1].tobytes()
        assert np.array_equal(decode_compressed(f"{encoding}; png compressed ", mosaic), decode_raw(**fields))


def test_a_bayer_frame_that_its_transport_made_grey_stays_grey():
    grey = np.random.default_rng(0).integers(0, 256, (8, 8), np.uint8)
    decoded = decode_compressed("bayer_rggb8; png compressed mono8", encode_image(grey, ".png"))
    assert np.array_equal(decoded, np.dstack([grey] * 3))


@given(st.sampled_from(["mono16", "rgb16", "bayer_grbg16"]), st.sampled_from([10, 11, 12, 13, 14, 16]), st.booleans())
def test_fewer_bits_in_sixteen_are_scaled(encoding, bits, big_endian):
    decoded = decode_raw(**camera_message(RGB, encoding, 1, big_endian, bits))
    assert np.array_equal(decoded, decode_raw(**camera_message(RGB, encoding.replace("16", "8"))))


def test_a_cameras_depth_is_steady_in_the_dark_and_past_a_stuck_pixel():
    depth, day = BitDepth(), RGB.astype(np.uint16) << 4
    stuck = day.copy()
    stuck[0, 0, 0] = 65535
    assert np.array_equal(depth.to_8_bits(stuck)[1:], RGB[1:]) and depth.to_8_bits(stuck)[0, 0, 0] == 255
    assert np.array_equal(depth.to_8_bits(day // 8), RGB // 8)
    assert np.array_equal(BitDepth(14).to_8_bits(day), RGB // 4)
    with pytest.raises(SegError, match="from 8 to 16"):
        BitDepth(4)


def claiming(width, height):
    place = JPEG.index(b"\xff\xc0") + 5
    return JPEG[:place] + struct.pack(">HH", height, width) + JPEG[place + 4 :]


@pytest.mark.parametrize(
    ("format_text", "data", "cause"),
    [
        ("jpeg", b"", "not an image"),
        ("jpeg", JPEG[: len(JPEG) * 3 // 4], "truncated"),
        ("png", PNG[: len(PNG) // 2], "truncated"),
        ("jpeg", claiming(9000, 100), "limit of 8192"),
        ("jpeg", claiming(60000, 60000), "limit of 8192"),
        ("16UC1; compressedDepth png", PNG, "depth"),
    ],
    ids=range(6),
)
def test_bad_compressed_frames_are_refused_with_the_cause(format_text, data, cause):
    with pytest.raises(SegError, match=cause):
        decode_compressed(format_text, data)
