"""Masks mean the same in every file of a data set, and are refused where they could mean two things."""

import struct
import zlib

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from data_sets import RGB, THIRDS, masked_folder, names_of, write_mask
from seg_core import SegError
from seg_core.datasets.frames import open_dataset
from seg_core.media.images import write_image
from seg_core.model.class_tree import ClassTree

WHITE, BLACK = (255, 255, 255), (0, 0, 0)
STATES_255 = "{classes: [a, b, c], ignore_ids: [255]}"


@pytest.mark.parametrize(
    ("classes", "masks", "names"),
    [
        ("[other, road]", [(0, 255, 0)], ["other", "road", "other"]),
        ("[other, road]", [(BLACK, WHITE, BLACK)], ["other", "road", "other"]),
        ("[road, background]", [(0, 255, 0)], ["background", "road", "background"]),
        ("[other, road]", [(0, 255, 0)] * 20 + [(0, 1, 1)], ["other", None, "other"]),
        ("[a, b, {name: c, id: 255}]", [(0, 255, 0)], ["a", "c", "a"]),
        (STATES_255, [(0, 255, 0)], ["a", None, "a"]),
        ("[{name: a, color: white}, {name: b, color: black}]", [(0, 255, 0)], ["b", "a", "b"]),
        ("[a, b, c]", [((2, 0, 0), (0, 0, 0), (1, 0, 0))], ["c", "a", "b"]),
        ("carla-0.9.14", [((24, 0, 0), (14, 0, 0), (0, 0, 0))], ["road", "car", None]),
        ("cityscapes", [(0, 13, 255), (0, 2, 10)], ["road", "car", None]),
        ("cityscapes", [(0, 10, 19)], ["road", "sky", None]),
        ("cityscapes", [(7, 13, 2)] + [(7, 11, 23)] * 3, ["road", "fence", None]),
        ("cityscapes-label-ids", [(0, 7, 13)], [None, "road", "fence"]),
        ("cityscapes-train-ids", [(0, 7, 13)], ["road", "traffic sign", "car"]),
    ],
)
def test_the_first_mask_is_read_in_the_light_of_all(tmp_path, classes, masks, names):
    assert names_of(masked_folder(tmp_path, masks, classes)) == names


@pytest.mark.parametrize(
    ("classes", "masks", "message"),
    [
        ("[a, b, c]", [(0, 255, 0)], "white may be a class or unlabelled.*'id: 255', or"),
        ("{classes: [a, b], ignore_ids: [255]}", [(0, 255, 0)], "white may be a class or unlabelled"),
        ("[a, b]", [(BLACK, (255, 0, 0), BLACK)], r"colour \(255, 0, 0\) belongs to no class"),
        ("[a, b]", [(0, 128, 255)], "id 128 belongs to no class"),
        ("cityscapes", [(0, 7, 13)], "fit both.*cityscapes-label-ids or cityscapes-train-ids"),
        ("cityscapes", [((1, 0, 0), (11, 0, 0), (24, 0, 0))], "belongs to no class"),
    ],
)
def test_doubtful_masks_are_refused(tmp_path, classes, masks, message):
    with pytest.raises(SegError, match=message):
        masked_folder(tmp_path, masks, classes)


def test_one_stray_pixel_does_not_turn_train_ids_into_label_ids(tmp_path):
    masked_folder(tmp_path, [(0, 2, 10)] * 3, "cityscapes")
    ids = np.array(Image.open(tmp_path / "labels/1.png"))
    ids[0, 0] = 26
    write_image(tmp_path / "labels/1.png", ids)
    with pytest.raises(SegError, match="1.png: id 26 .* train ids"):
        open_dataset(tmp_path, "all", classes="cityscapes")


def test_one_split_settles_the_reading_of_another(tmp_path):
    for split, values in (("train", (0, 1, 1)), ("val", (0, 255, 0))):
        write_image(tmp_path / f"images/{split}/a.png", RGB)
        write_mask(tmp_path / f"labels/{split}/a.png", values)
    (tmp_path / "classes.yaml").write_text("[other, road]")
    assert names_of(open_dataset(tmp_path, "val")) == ["other", None, "other"]


def test_palettes_that_differ_between_files_are_refused(tmp_path):
    masked_folder(tmp_path, [(0, 1, 2)] * 2, "[a, b, c]")
    write_mask(tmp_path / "labels/0.png", (0, 1, 2), [BLACK, (0, 90, 0), (0, 0, 90)])
    write_mask(tmp_path / "labels/1.png", (0, 2, 1), [BLACK, (0, 0, 90), (0, 90, 0)])
    with pytest.raises(SegError, match="palette index . in different colours"):
        open_dataset(tmp_path, "all")


@settings(max_examples=25)
@given(st.lists(st.sampled_from(["1", "L", "LA", "P", "RGB", "RGBA"]), min_size=1, max_size=3))
def test_black_and_white_in_any_mix_of_png_modes(tmp_path_factory, modes):
    root = tmp_path_factory.mktemp("modes")
    masked_folder(root, [(0, 255, 0)] * len(modes), "[other, road]")
    for index, mode in enumerate(modes):
        Image.open(root / f"labels/{index}.png").convert(mode).save(root / f"labels/{index}.png")
    frames = open_dataset(root, "all")
    assert all(np.array_equal(frames[index][1], THIRDS == 1) for index in range(len(modes)))


def with_masks(root, classes, *saves):
    """Each of `saves` writes a mask, given its path without a suffix."""
    (root / "labels").mkdir()
    for index, save in enumerate(saves):
        write_image(root / f"images/{index}.png", RGB)
        save(root / f"labels/{index}")
    (root / "classes.yaml").write_text(classes)
    return open_dataset(root, "all")


def layer(*values, suffix=".png"):
    return lambda path: write_mask(path.with_suffix(suffix), values)


def deep(*values, suffix=".png"):
    """The values are BGR or BGRA."""
    return lambda path: cv2.imwrite(str(path.with_suffix(suffix)), np.array(values, np.uint16)[THIRDS])


def indexed(indices, palette, **options):
    def save(path):
        mask = Image.fromarray(np.array(indices, np.uint8)[THIRDS])
        mask.putpalette(np.array(palette, np.uint8).tobytes())
        mask.save(path.with_suffix(".png"), **options)

    return save


def pgm(largest):
    return lambda path: path.with_suffix(".pgm").write_bytes(
        f"P5 96 64 {largest}\n".encode() + THIRDS.astype(">u2" if largest > 255 else "u1").tobytes()
    )


def grey_of_2_bits(path):
    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    rows = (b"\0" + bytes([0] * 8 + [0b01010101] * 8 + [0b10101010] * 8)) * 64
    header = chunk(b"IHDR", struct.pack(">IIBBBBB", 96, 64, 2, 0, 0, 0, 0))
    chunks = header + chunk(b"IDAT", zlib.compress(rows)) + chunk(b"IEND", b"")
    path.with_suffix(".png").write_bytes(b"\x89PNG\r\n\x1a\n" + chunks)


RED, CLEAR = (255, 0, 0), (0, 0, 0, 0)
COLORED = "[{name: a, color: black}, {name: b, color: red}, {name: c, color: blue}]"
CHANNELS_AND_BITS = {
    **{
        f"black paint in {suffix}": ("[a, b]", layer(CLEAR, (*BLACK, 255), CLEAR, suffix=suffix), "aba")
        for suffix in (".png", ".tif", ".webp", ".gif", ".tga")
    },
    "black paint on clear white": ("[a, b]", layer((*WHITE, 0), (*BLACK, 255), (*WHITE, 0)), "aba"),
    "white paint on clear white": ("[a, b]", layer((*WHITE, 0), (*WHITE, 255), (*WHITE, 0)), "aba"),
    "red paint, partly erased": ("[a, b]", layer(CLEAR, (*RED, 255), (*RED, 0)), "aba"),
    "a soft brush": ("[a, b]", layer((*BLACK, 10), (*BLACK, 100), (*BLACK, 70)), "abb"),
    "ids in the alpha": ("[a, b]", layer(CLEAR, (*BLACK, 1), CLEAR), "aba"),
    "grey and alpha": ("[a, b]", layer((0, 0), (0, 255), (0, 0)), "aba"),
    "a clear palette entry": ("[a, b]", indexed((1, 0, 1), [BLACK, BLACK], transparency=1), "aba"),
    "a 16-bit alpha": ("[a, b]", deep(CLEAR, (0, 0, 0, 65535), CLEAR), "aba"),
    "an alpha that nobody set": ("[a, b, c]", layer(CLEAR, (1, 1, 1, 0), (2, 2, 2, 0)), "abc"),
    "colours on a clear layer": (COLORED, layer(CLEAR, (*RED, 255), (0, 0, 255, 90)), "abc"),
    "a palette that hides id 0": ("[a, b, c]", indexed((0, 1, 2), [BLACK, BLACK, RED], transparency=0), "abc"),
    "ids in 16-bit RGB": ("[a, b, c]", deep((0, 0, 0), (1, 1, 1), (2, 2, 2)), "abc"),
    "ids in a 16-bit TIFF's red": ("[a, b, c]", deep((0, 0, 0), (0, 0, 1), (0, 0, 2), suffix=".tif"), "abc"),
    "large ids in 16-bit RGB": ("[a, b, {name: c, id: 300}]", deep((0, 0, 0), (1, 1, 1), (300, 300, 300)), "abc"),
    "colours widened to 16 bits": (COLORED, deep((0, 0, 0), (0, 0, 65535), (65535, 0, 0)), "abc"),
    "black and white of 16 bits": ("[a, b]", deep(0, 65535, 0), "aba"),
    "grey of 2 bits": ("[a, b, c]", grey_of_2_bits, "abc"),
    "a PGM up to 2": ("[a, b, c]", pgm(2), "abc"),
    "a PGM up to 1000": ("[a, b, c]", pgm(1000), "abc"),
    "floats": ("[a, b, c]", lambda path: Image.fromarray(np.float32(THIRDS)).save(path.with_suffix(".tif")), "abc"),
}


@pytest.mark.parametrize("kind", CHANNELS_AND_BITS)
def test_no_channel_or_bit_is_dropped(tmp_path, kind):
    classes, save, names = CHANNELS_AND_BITS[kind]
    assert names_of(with_masks(tmp_path, classes, save)) == list(names)


def test_empty_and_full_layers_are_read_like_the_others(tmp_path):
    paint = (*BLACK, 255)
    frames = with_masks(tmp_path, "[a, b]", layer(CLEAR, CLEAR, CLEAR), layer(*[paint] * 3), layer(CLEAR, paint, CLEAR))
    assert [frames[index][1][0, ::32].tolist() for index in range(3)] == [[0, 0, 0], [1, 1, 1], [0, 1, 0]]
    assert "paint on a transparent layer (alpha), the paint being b" in frames.origin


def pages(path):
    first, *others = (Image.fromarray(np.uint8(index == THIRDS)) for index in range(3))
    first.save(path.with_suffix(".tif"), save_all=True, append_images=others)


@pytest.mark.parametrize(
    ("classes", "save", "message"),
    [
        ("[a, b, c]", layer(CLEAR, (*BLACK, 1), (*BLACK, 2)), "differ only in their alpha"),
        (COLORED, layer((*RED, 0), (*RED, 255), (0, 0, 255, 255)), "differ only in their alpha"),
        ("[a, b]", layer(CLEAR, (*RED, 255), (0, 0, 255, 255)), "belongs to no class"),
        ("[a, b, c]", pages, "holds 3 pictures"),
        ("[a, b, c]", lambda path: Image.fromarray(np.array(THIRDS)).save(path.with_suffix(".avif")), "AVIF blurs"),
    ],
)
def test_a_mask_that_cannot_be_read_whole_is_refused(tmp_path, classes, save, message):
    with pytest.raises(SegError, match=message):
        with_masks(tmp_path, classes, save).count_pixels()


def test_the_summary_says_what_was_understood(tmp_path):
    frames = masked_folder(tmp_path, [(0, 2, 255)] * 2, "[a, b, c]")
    counts = frames.count_pixels()
    assert frames.summary(counts).splitlines() == [
        f"2 frames in all of {tmp_path}: layout folder, masks read as ids",
        "  a 33.3%, c 33.3%, unlabelled 33.3%; no b",
    ]
    mapped = frames.mapped_to(ClassTree(("c", "x")), {"a": "x", "b": "x"})
    assert mapped.summary(mapped.count_pixels()[:, :2]).endswith("\n  c 50%, x 50%")
