"""COCO files of boxes."""

import json


def write_boxes(path, boxes, size=(96, 64), images=("a",)):
    """Every image gets the same (category, [x, y, width, height])."""
    content = {
        "images": [
            {"id": name, "file_name": f"day/{name}.jpg", "width": size[0], "height": size[1]} for name in images
        ],
        "categories": [{"id": name, "name": name} for name, _ in boxes],
        "annotations": [
            {"image_id": image, "category_id": name, "bbox": box} for image in images for name, box in boxes
        ],
    }
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(content))
