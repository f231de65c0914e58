"""`seg bench` for lite and large at 1920x1080, and for SANet-S at 2048x1024: python -m benchmarks.networks

SANet-S has random weights, and so has large where `seg get large` has not made it. They take the same time.
"""

from __future__ import annotations

import tempfile
from pathlib import Path

import click
import torch

from seg_core import cli
from seg_core.export.folder import finish_model_folder
from seg_core.model.folder import INFO_FILE, Model, ModelInfo, classes_of, large_model_folder
from seg_core.model.label_sets import CITYSCAPES, STREET, LabelSet
from seg_core.networks import create_network
from seg_core.networks.weights import save_weights
from seg_core.support.settings import read_yaml
from seg_core.support.shipped import recipe_folder


def untrained(recipe_name: str, classes: LabelSet, scratch: Path) -> Path:
    recipe = read_yaml(recipe_folder() / f"{recipe_name}.yaml")
    name, options = recipe["network"]["name"], recipe["network"].get("options", {})
    torch.manual_seed(0)
    network = create_network(name, len(classes.names), **options)
    info = ModelInfo(
        network=name,
        options=options,
        classes=classes_of(classes),
        input_size=recipe["input_size"],
        size_multiple=network.size_multiple,
    )
    model = Model(scratch / recipe_name, info)
    model.folder.mkdir()
    save_weights(network, model.weights_path)
    finish_model_folder(model)
    return model.folder


@click.command(help=__doc__)
@click.option("--frames", default=300)
def main(frames: int) -> None:
    def bench(model: object, camera: str) -> int:
        return cli.main(["bench", "--model", str(model), "--camera", camera, "--frames", str(frames)])

    has_large = (large_model_folder() / INFO_FILE).is_file()
    with tempfile.TemporaryDirectory() as scratch:
        codes = [
            bench("lite", "1920x1080"),
            bench("large" if has_large else untrained("large", STREET, Path(scratch)), "1920x1080"),
            bench(untrained("sanet_cityscapes", CITYSCAPES, Path(scratch)), "2048x1024"),
        ]
    raise SystemExit(max(codes))


if __name__ == "__main__":
    main()
