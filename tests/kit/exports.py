"""Labelling tools' exports, laid out as the tools write them."""

import base64
import json

import numpy as np
from pycocotools import mask as coco_mask

from data_sets import RGB, write_mask, write_text
from seg_core.media.images import write_image

MIDDLE = [32, 0, 63, 0, 63, 63, 32, 63]
RIGHT = [64, 0, 95, 0, 95, 63, 64, 63]
EVERYTHING = [0, 0, 96, 0, 96, 64, 0, 64]


def coco(root, segmentations=([MIDDLE], [RIGHT]), path="annotations/instances_default.json", image="images/a.jpg"):
    write_image(root / image, RGB)
    content = {
        "categories": [{"id": 7, "name": "cone"}, {"id": 3, "name": "track"}],
        "images": [{"id": 5, "file_name": "a.jpg", "width": 96, "height": 64}],
        "annotations": [
            {"image_id": 5, "category_id": category, "segmentation": segmentation, "bbox": [64, 0, 31, 63]}
            for category, segmentation in zip((3, 7), segmentations, strict=False)
        ],
    }
    write_text(root / path, json.dumps(content))


def coco_2017(root):
    coco(root, path="annotations/instances_val2017.json", image="val2017/a.jpg")
    write_text(root / "annotations/person_keypoints_val2017.json", '{"categories": 1, "annotations": 1}')


def roboflow_coco(root):
    coco(root, path="valid/_annotations.coco.json", image="valid/a.jpg")
    path = root / "valid/_annotations.coco.json"
    content = json.loads(path.read_text())
    content["categories"] = [{**category, "supercategory": "cone"} for category in content["categories"]]
    content["categories"].insert(0, {"id": 0, "name": "cone", "supercategory": "none"})
    path.write_text(json.dumps(content))


def roboflow_masks(root, table="Pixel Value, Class\n0, background\n1, track\n2, cone"):
    write_image(root / "valid/a_jpg.rf.01.jpg", RGB)
    write_mask(root / "valid/a_jpg.rf.01_mask.png", (0, 1, 2))
    write_text(root / "valid/_classes.csv", table)


def labelme(root, shapes=None):
    write_image(root / "images/a.jpg", RGB)
    write_image(root / "images/not_yet_labelled.jpg", RGB)
    shapes = shapes or [
        {"label": "track", "points": [[32, 0], [95, 0], [95, 63], [32, 63]], "shape_type": "polygon"},
        {"label": "cone", "points": [[95, 63], [64, 0]], "shape_type": "rectangle"},
    ]
    content = {"shapes": shapes, "imagePath": "..\\images\\a.jpg", "imageWidth": 96, "imageHeight": 64}
    write_text(root / "labels/a.json", json.dumps(content))


def labelme_alone(root):
    labelme(root)
    content = json.loads((root / "labels/a.json").read_text())
    content["imageData"] = base64.b64encode((root / "images/a.jpg").read_bytes()).decode()
    (root / "labels/a.json").write_text(json.dumps(content))
    (root / "images/a.jpg").unlink()


def labelme_voc(root, masks="SegmentationClass"):
    write_image(root / "JPEGImages/a.jpg", RGB)
    (root / "SegmentationClass").mkdir()
    write_mask(root / masks / "a.png", (0, 1, 2), [(0, 0, 0), (128, 0, 0), (0, 128, 0)])
    write_text(root / "class_names.txt", "background\ntrack\ncone")


def yolo_line(class_id, polygon):
    return " ".join([str(class_id), *(f"{share:.6f}" for share in (np.reshape(polygon, (-1, 2)) / (96, 64)).flat)])


def yolo(root, place="images/val", description="path: /gone\nval: images/val\nnames: {0: track, 1: cone}", lines=None):
    write_image(root / place / "a.jpg", RGB)
    lines = lines or [yolo_line(0, MIDDLE), yolo_line(1, RIGHT)]
    write_text(root / place.replace("images", "labels") / "a.txt", "\n".join(lines))
    write_text(root / "data.yaml", description)


def yolo_listed(root):
    yolo(root, "images/train", "train: train.txt\nnames: [track, cone]")
    write_text(root / "train.txt", "data/images/train/a.jpg\n")


def ultralytics_masks(root, values=(0, 1, 2), more=""):
    write_image(root / "images/val/a.jpg", RGB)
    write_mask(root / "masks/val/a.png", values)
    write_text(root / "cones.yaml", f"val: images/val\nmasks_dir: masks\nnames: [background, track, cone]\n{more}")


def folders(root, images, masks, name="a.png"):
    write_image(root / images / "a.jpg", RGB)
    write_mask(root / masks / name, (0, 1, 2))
    write_text(root / "classes.yaml", "[background, track, cone]")


def run_lengths(mask, compressed):
    if compressed:
        encoded = coco_mask.encode(np.asfortranarray(mask, np.uint8))
        return {"size": encoded["size"], "counts": encoded["counts"].decode()}
    changes = np.flatnonzero(np.diff(mask.ravel("F"), prepend=False))
    return {"size": mask.shape, "counts": np.diff([0, *changes, mask.size]).tolist()}
