"""Small data sets in the layouts that the real ones download in."""

from contextlib import closing

import numpy as np
from PIL import Image

from helpers import ROOT, stripes
from seg_core.datasets.frames import open_dataset
from seg_core.media.images import write_image
from seg_core.media.video import VideoWriter

RGB, THIRDS = stripes()
CASES = ROOT / "tests/cases"


def names_of(frames):
    """The classes of the first frame's three stripes."""
    return [None if value == 255 else frames.label_set.names[value] for value in frames[0][1][0, ::32]]


def write_text(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def write_mask(path, values, palette=None):
    """The three stripes get the three `values`: ids or colours."""
    mask = Image.fromarray(np.array(values, np.uint8)[THIRDS])
    if palette is not None:
        mask.putpalette(np.array(palette, np.uint8).tobytes())
    path.parent.mkdir(parents=True, exist_ok=True)
    mask.save(path)


def own_folder(root, count=6):
    for index in range(count):
        write_image(root / f"images/{index}.png", RGB)
        write_mask(root / f"labels/{index}.png", (0, 1, 2))
    (root / "classes.yaml").write_text("- red\n- green\n- blue\n")
    return root


def masked_folder(root, masks, classes):
    """Writes a frame for each mask, and opens them all. `classes` is a class file's text or a class set's name."""
    for index, values in enumerate(masks):
        write_image(root / f"images/{index}.png", RGB)
        write_mask(root / f"labels/{index}.png", values)
    if classes[0] not in "[{":
        return open_dataset(root, "all", classes=classes)
    (root / "classes.yaml").write_text(classes)
    return open_dataset(root, "all")


def cvat_export(root, masks, names, subset="default"):
    """`masks` has each frame's three stripes, 0 being the background that CVAT adds."""
    colors = [(0, 0, 0), *((250, 50, 10 * index) for index in range(len(names)))]
    lines = [f"{name}:{r},{g},{b}::" for name, (r, g, b) in zip(["background", *names], colors, strict=True)]
    write_text(root / "labelmap.txt", "\n".join(["# label:color_rgb:parts:actions", *lines]))
    write_text(root / f"ImageSets/Segmentation/{subset}.txt", "\n".join([*masks, "not labelled"]))
    write_image(root / "JPEGImages/not labelled.jpg", RGB)
    for name, values in masks.items():
        write_image(root / f"JPEGImages/{name}.jpg", RGB)
        write_mask(root / f"SegmentationClass/{name}.png", [colors[value] for value in values])
    return root


def camvid(root):
    for split in ("train", "val", "test"):
        for index in range(3):
            write_image(root / split / f"0001TP_{index:06d}.png", RGB)
            write_mask(root / f"{split}annot/0001TP_{index:06d}.png", (3, 0, 11))
    return root


def camvid_color(root):
    for name in ("0001TP_006690", "0001TP_008550", "0006R0_f00930", "0016E5_07959", "0016E5_08190", "Seq05VD_f00000"):
        write_image(root / f"701_StillsRaw_full/{name}.png", RGB)
        write_mask(root / f"LabeledApproved_full/{name}_L.png", ((128, 64, 128), (128, 128, 128), (64, 192, 0)))
    return root


def cityscapes(root):
    for split in ("train", "val", "test"):
        for index in range(2):
            name = f"{split}/ulm/ulm_{index:06d}_000019"
            write_image(root / f"leftImg8bit/{name}_leftImg8bit.png", RGB)
            write_mask(root / f"gtFine/{name}_gtFine_labelIds.png", (0, 1, 3) if split == "test" else (7, 23, 1))
            write_image(root / f"gtFine/{name}_gtFine_color.png", RGB)
    return root


def voc(root):
    base, palette = root / "VOCdevkit/VOC2012", np.zeros((256, 3), np.uint8)
    palette[[7, 255]] = (128, 128, 128), (224, 224, 192)
    for index in range(5):
        write_image(base / f"JPEGImages/2007_{index:06d}.jpg", RGB)
        if index < 2:
            write_mask(base / f"SegmentationClass/2007_{index:06d}.png", (0, 7, 255), palette)
        if index < 4:
            write_mask(base / f"SegmentationClassAug/2007_{index:06d}.png", (0, 7, 255))
    (base / "ImageSets/Segmentation").mkdir(parents=True)
    for index, split in enumerate(("train", "val")):
        (base / f"ImageSets/Segmentation/{split}.txt").write_text(f"2007_{index:06d}\n")
    return root


def etrims(root):
    for index in range(6):
        write_image(root / f"etrims-db_v1/images/08_etrims-ds/basel_{index:06d}_mv0.jpg", RGB)
        mask = root / f"etrims-db_v1/annotations/08_etrims-ds/basel_{index:06d}_mv0.png"
        write_mask(mask, (1, 2, 0), [(0, 0, 0), (128, 0, 0), (128, 0, 128)])
    return root


def imagenet(root):
    for split in ("train", "val"):
        for name, image in (("n01", RGB), ("n02", RGB[..., 0])):
            (root / split / name).mkdir(parents=True)
            Image.fromarray(image).save(root / split / name / f"{name}_1.JPEG")
    return root


def video(path, frames):
    with closing(VideoWriter(path, 25)) as writer:
        for rgb in frames:
            writer.write(rgb)
    return path
