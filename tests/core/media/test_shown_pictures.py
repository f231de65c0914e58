"""Files are read as a viewer or player shows them, and no picture in them is passed over in silence."""

import io
import struct
from fractions import Fraction

import av
import cv2
import numpy as np
import pillow_heif
import pytest
from PIL import Image, ImageCms, ImageOps

from helpers import stripes
from seg_core import SegError
from seg_core.media.image_files import is_image_file
from seg_core.media.images import read_rgb
from seg_core.media.opening import open_source
from videos import number_shown, numbered

pillow_heif.register_heif_opener()

RGB = stripes()[0]
# No turn or mirroring leaves it as it is.
CORNER = np.vstack([RGB[:32], np.full_like(RGB[32:], 128)])


def save_numbered(path, numbers, kind=None):
    first, *others = (Image.fromarray(numbered(number)) for number in numbers)
    first.save(path, kind, **({"save_all": True, "append_images": others} if others else {}))


def error(found, expected):
    assert found.shape == np.shape(expected)
    return np.abs(found.astype(int) - expected).mean()


def numbers_by_name(path, topic=None):
    source = open_source(path, topic)
    shown = {frame.name: number_shown(frame.read()) for frame in source.frames()}
    assert source.length == len(shown)
    return shown


def film(path, *tracks, codec="libx264", configure=lambda stream: None):
    """Each track is a list of RGB arrays or of frames."""
    with av.open(str(path), "w") as container:
        streams = [container.add_stream(codec, 25) for _ in tracks]
        for stream, frames in zip(streams, tracks, strict=True):
            stream.height, stream.width = frames[0].shape[:2]
            configure(stream)
        for stream, frames in zip(streams, tracks, strict=True):
            for rgb in frames:
                container.mux(stream.encode(av.VideoFrame.from_ndarray(rgb, format="rgb24")))
            container.mux(stream.encode(None))
    return path


def first_frame(path):
    return next(open_source(path).frames()).read()


@pytest.mark.parametrize("suffix", ["avif", "heic", "gif", "jfif", "jp2", "tga", "webp", "tif", "ppm", "bmp"])
def test_what_opens_alone_opens_in_a_folder(tmp_path, suffix):
    for number, name in enumerate("ab"):
        save_numbered(tmp_path / f"{name}.{suffix}", [number])
    assert numbers_by_name(tmp_path) == {"a": 0, "b": 1}
    assert numbers_by_name(tmp_path / f"b.{suffix}") == {"b": 1}


@pytest.mark.parametrize("suffix", ["tif", "png", "webp", "gif", "avif", "heic"])
def test_every_page_is_a_frame(tmp_path, suffix):
    path = tmp_path / f"stack.{suffix}"
    save_numbered(path, range(3))
    save_numbered(tmp_path / "z.png", [1])
    assert numbers_by_name(tmp_path) == {"stack_000000": 0, "stack_000001": 1, "stack_000002": 2, "z": 1}
    assert list(numbers_by_name(path).values()) == [0, 1, 2]
    backwards = list(open_source(tmp_path).frames())[::-1]
    assert [number_shown(frame.read()) for frame in backwards] == [1, 2, 1, 0]
    with pytest.raises(SegError, match="holds 3 pictures"):
        read_rgb(path)


def test_pages_of_12_bits_in_16_keep_their_bits(tmp_path):
    cv2.imwritemulti(str(tmp_path / "a.tif"), [rgb[..., ::-1].astype(np.uint16) << 4 for rgb in (RGB, CORNER)])
    assert np.array_equal([frame.read() for frame in open_source(tmp_path / "a.tif").frames()], [RGB, CORNER])


def test_a_tiffs_preview_is_no_page(tmp_path):
    full = Image.fromarray(RGB)
    full.encoderinfo = {"tiffinfo": {254: 0}}
    full.resize((24, 16)).save(tmp_path / "a.tif", tiffinfo={254: 1}, save_all=True, append_images=[full])
    assert np.array_equal(read_rgb(tmp_path / "a.tif"), RGB)


@pytest.mark.filterwarnings("ignore:Corrupt EXIF")
def test_a_stack_that_is_cut_short_gives_its_pages_and_an_error(tmp_path):
    path = tmp_path / "a.tif"
    save_numbered(path, range(3))
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    first, *_, last = open_source(path).frames()
    assert number_shown(first.read()) == 0
    with pytest.raises(SegError, match="a.tif, page .*truncated"):
        last.read()


def test_a_stereo_pair_is_two_pictures_and_a_gain_map_is_none(tmp_path):
    save_numbered(tmp_path / "phone.jpg", [1, 2], "MPO")
    assert numbers_by_name(tmp_path / "phone.jpg") == {"phone": 1}
    data = (tmp_path / "phone.jpg").read_bytes()
    second_entry = data.index(b"MPF\0") + 70
    for name in ("pair.mpo", "pair.jpg"):
        (tmp_path / name).write_bytes(data[:second_entry] + struct.pack("<L", 0x020002) + data[second_entry + 4 :])
    assert numbers_by_name(tmp_path / "pair.mpo") == {"pair_000000": 1, "pair_000001": 2}
    with pytest.raises(SegError, match="holds 2 pictures"):
        first_frame(tmp_path / "pair.jpg")


def test_a_gif_with_times_is_a_video(tmp_path):
    first, *others = (Image.fromarray(numbered(number)) for number in range(3))
    first.save(tmp_path / "a.gif", save_all=True, append_images=others, duration=200)
    assert open_source(tmp_path / "a.gif").fps == 5
    assert numbers_by_name(tmp_path / "a.gif") == {"000000": 0, "000001": 1, "000002": 2}


def test_an_image_is_known_by_its_contents_and_an_animation_is_a_video(tmp_path):
    for kind in ("TIFF", "HEIF", "GIF", "AVIF"):
        save_numbered(tmp_path / "nameless", range(3), kind)
        assert is_image_file(tmp_path / "nameless") == (kind != "AVIF")
        assert list(numbers_by_name(tmp_path / "nameless").values()) == [0, 1, 2]


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp", "avif", "heic"])
def test_every_exif_orientation(tmp_path, suffix):
    for orientation in range(1, 9):
        image = Image.fromarray(CORNER)
        image.getexif()[0x0112] = orientation
        image.save(tmp_path / f"a.{suffix}", exif=image.getexif().tobytes(), quality=95 if suffix != "tif" else None)
        assert error(read_rgb(tmp_path / f"a.{suffix}"), ImageOps.exif_transpose(image)) < 5, orientation


@pytest.mark.parametrize("suffix", ["png", "tif"])
def test_alpha_leaves_the_colours_as_they_are(tmp_path, suffix):
    rgba = np.dstack([RGB, np.full(RGB.shape[:2], 100, np.uint8)])
    Image.fromarray(rgba).save(tmp_path / f"8.{suffix}")
    Image.fromarray(rgba[..., 2:]).save(tmp_path / f"grey.{suffix}")
    cv2.imwrite(str(tmp_path / f"16.{suffix}"), rgba[..., [2, 1, 0, 3]].astype(np.uint16) * 257)
    assert np.array_equal([frame.read() for frame in open_source(tmp_path).frames()], [RGB, RGB, RGB[..., [2] * 3]])


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "heic"])
def test_a_colour_profile_is_applied_unless_it_is_broken(tmp_path, suffix):
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = srgb.replace(b"rXYZ", b"?XYZ").replace(b"bXYZ", b"rXYZ").replace(b"?XYZ", b"bXYZ")
    swapped = swapped.replace("sRGB".encode("utf-16-be"), "BGR ".encode("utf-16-be"))
    for profile, expected in ((swapped, RGB[..., ::-1]), (srgb, RGB), (b"junk", RGB)):
        Image.fromarray(RGB).save(tmp_path / f"a.{suffix}", icc_profile=profile)
        assert error(read_rgb(tmp_path / f"a.{suffix}"), expected) < 5


def test_a_cmyk_photograph():
    file = io.BytesIO()
    Image.fromarray(RGB).convert("CMYK").save(file, "JPEG")
    assert error(read_rgb(file.getvalue()), RGB) < 3


@pytest.mark.skipif(not hasattr(av.VideoStream, "set_display_rotation"), reason="this PyAV cannot write such a video")
@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
@pytest.mark.parametrize("mirrored", [False, True])
def test_every_turn_and_mirroring_of_a_video(tmp_path, degrees, mirrored):
    path = film(tmp_path / "a.mp4", [CORNER], configure=lambda s: s.set_display_rotation(degrees, hflip=mirrored))
    turned = np.rot90(CORNER, degrees // 90)
    assert error(first_frame(path), turned[:, ::-1] if mirrored else turned) < 5


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts"])
@pytest.mark.parametrize(("aspect", "width"), [(Fraction(2), 192), (Fraction(3, 4), 72)])
def test_pixels_that_are_not_square(tmp_path, name, aspect, width):
    def configure(stream):
        stream.codec_context.sample_aspect_ratio = aspect

    assert error(first_frame(film(tmp_path / name, [RGB] * 25, configure=configure)), stripes(width)[0]) < 5


def test_the_containers_pixel_shape_holds(tmp_path):
    def configure(stream):
        stream.codec_context.sample_aspect_ratio = Fraction(1)

    path = film(tmp_path / "a.mp4", [RGB], configure=configure)
    path.write_bytes(path.read_bytes().replace(b"pasp\0\0\0\1", b"pasp\0\0\0\2"))
    assert first_frame(path).shape == (64, 192, 3)


def in_pq(rgb):
    """By BT.2408: SDR's white at 203 nits, in BT.2020's colours."""
    to_bt2020 = np.array([[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]])
    light = ((rgb / 255) ** 2.4 @ to_bt2020.T * 203 / 10000) ** 0.1593018
    return np.round(255 * ((0.8359375 + 18.8515625 * light) / (1 + 18.6875 * light)) ** 78.84375).astype(np.uint8)


def test_pq_is_brought_to_sdr_in_videos_and_photographs(tmp_path):
    def configure(stream):
        stream.codec_context.color_trc, stream.codec_context.color_primaries = 16, 9
        display = "G(13250,34500)B(7500,3000)R(34000,16000)WP(15635,16450)L(10000000,1)"
        # With B-frames, x265 gives a clip of one frame an arbitrary decoding time, which MP4 may refuse.
        stream.options = {"x265-params": f"log-level=none:bframes=0:master-display={display}"}

    rgb = CORNER // 2 + 60
    tags = {"save_nclx_profile": True, "transfer_characteristics": 16, "color_primaries": 9}
    Image.fromarray(in_pq(rgb)).save(tmp_path / "a.heic", quality=95, **tags)
    Image.fromarray(in_pq(rgb)).save(tmp_path / "a.avif", quality=95)
    avif = (tmp_path / "a.avif").read_bytes().replace(b"nclx\0\1\0\15", b"nclx\0\11\0\20")
    (tmp_path / "a.avif").write_bytes(avif)
    film(tmp_path / "a.mp4", [in_pq(rgb)], codec="libx265", configure=configure)
    assert error(in_pq(rgb), rgb) > 20
    for name in ("a.heic", "a.avif", "a.mp4"):
        assert error(first_frame(tmp_path / name), rgb) < 8, name


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts", "a.avi"])
def test_the_first_track_is_read_and_the_others_are_named(tmp_path, name):
    rear = [np.tile(numbered(number), (2, 1, 1)) for number in (7, 8, 9)]
    path = film(tmp_path / name, [numbered(number) for number in range(3)], rear)
    assert list(numbers_by_name(path).values()) == [0, 1, 2]
    assert "tracks 1 (128x64), 2 (128x128); track 1 is read" in open_source(path).findings.remarks[0]
    assert list(numbers_by_name(path, "2").values()) == [7, 8, 9]
    assert not open_source(path, "2").findings.remarks
    with pytest.raises(SegError, match="the number of a track: 1 "):
        open_source(path, "3")
