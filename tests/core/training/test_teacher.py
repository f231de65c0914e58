"""Teachers, the footage that they label, and the folder that `seg get large` makes."""

import shutil

import numpy as np
import pytest
import safetensors.torch
import timm
import torch
from torch.utils.flop_counter import FlopCounterMode

import data_sets
from bags import write_bag
from helpers import ROOT, street, stripes
from seg_core import SegError, Segmenter
from seg_core.media.images import write_image
from seg_core.model.class_tree import ClassTree
from seg_core.model.folder import Model, ModelInfo, classes_of, load_model
from seg_core.model.label_sets import CAMVID, STREET
from seg_core.networks import create_network
from seg_core.training.feature_cache import cached_features
from seg_core.training.large_model import make_large
from seg_core.training.recipe import Machine, load_recipe
from seg_core.training.run import train_teacher
from seg_core.training.segmentation import Segmentation
from seg_core.training.teacher.loading import LARGE_DECODER, load_teacher
from seg_core.training.teacher.packing import pack, unpack
from seg_core.training.teacher.teacher import SoftLabeller
from teachers import skip_without_dinov2

RGB, LABELS = stripes()
CPU = Machine(accelerator="cpu")
SMALL = ["start_from=null", "input_size=96x64", "augment={crop: 96x64, scale: [1, 1], mirror: false}"]
SMALL += ["teacher.patches=48", "teacher.steps=30", "teacher.examples=16"]
SMALL += ["machine={precision: 32, accelerator: cpu, workers: 0}"]


def task_with(tmp_path, unlabelled, *overrides):
    recipe = load_recipe(ROOT / "config/recipes/finetune.yaml", [*SMALL, f"unlabelled=[{unlabelled}]", *overrides])
    return Segmentation(recipe, data_sets.own_folder(tmp_path / "data"), tmp_path / "run", False, train_teacher)


def test_a_video_is_labelled_and_takes_its_share_of_the_crops(tiny_teacher, tmp_path):
    data_sets.video(tmp_path / "data/drive.mp4", [stripes(192, 128)[0][:, ::-1].copy()] * 10)
    crops = task_with(tmp_path, "{source: drive.mp4, frames: 4, share: 0.75}").samples
    assert [image.stem for image, _ in crops.sets[1].frames.pairs] == ["000000", "000002", "000005", "000007"]
    assert (crops.sets[1][0][1][..., 0] == LABELS[:, ::-1]).mean() > 0.9
    assert np.mean([crops[number][1][32, 8, 0] == 2 for number in range(200)]) == pytest.approx(0.75, abs=0.1)
    assert len(list(tmp_path.glob("run/model_labelled/drive-*/overlays/*.jpg"))) == 4


def test_a_bags_labels_are_kept_until_the_recipe_changes(tiny_teacher, tmp_path, monkeypatch):
    (tmp_path / "data").mkdir()
    write_bag(tmp_path / "data/bag", "mcap", ["/left", "/right"])
    assert len(task_with(tmp_path, "{source: bag, topic: /left}").samples.sets[1]) == 4
    monkeypatch.delattr(timm, "create_model")
    assert (task_with(tmp_path, "{source: bag, topic: /left}").samples.sets[1][0][1][..., 0] == LABELS).mean() > 0.9
    with pytest.raises(SegError, match="cannot get the pretrained weights"):
        task_with(tmp_path, "{source: bag, topic: /left}", "teacher.confidence=0.9")


def test_a_bad_frame_is_named(tmp_path):
    (tmp_path / "data/footage").mkdir(parents=True)
    (tmp_path / "data/footage/1.png").write_text("junk")
    with pytest.raises(SegError, match="1.png"):
        task_with(tmp_path, "{source: footage}", "teacher.model=lite", "classes=street", "data=[]")


def test_an_imported_model_teaches_and_a_damaged_source_gives_its_good_frames(tiny_model, tmp_path, capsys):
    for number in (0, 2):
        write_image(tmp_path / f"data/footage/{number}.png", stripes(150, 64)[0])
    (tmp_path / "data/footage/1.png").write_text("junk")
    taught = task_with(tmp_path, "{source: footage}", f"teacher.model={tiny_model}").samples.sets[1]
    labels = taught[1][1][..., 0]
    assert len(taught) == 2 and (labels == stripes(*labels.shape[::-1])[1]).mean() > 0.95
    assert "1.png" in capsys.readouterr().err


def test_a_teachers_classes_are_merged_into_the_students():
    class Undecided:
        classes = STREET.tree

        def logits(self, rgb):
            return torch.zeros(1, 21, 2, 2)

    probabilities = SoftLabeller(Undecided(), ClassTree(("car", "sky", "mud"))).probabilities(RGB)
    assert probabilities.shape == (64, 96, 3) and (21 * probabilities[0, 0]).tolist() == pytest.approx([3, 1, 0])
    with pytest.raises(SegError, match="the teacher has none of the model's classes"):
        SoftLabeller(Undecided(), ClassTree(("mud",)))


def test_cached_features_are_the_transformers(tiny_teacher, tmp_path):
    frozen = create_network("sanet-large", 3).frozen
    crops = torch.randint(256, (3, 32, 48, 3), dtype=torch.uint8)
    images = crops.permute(0, 3, 1, 2) / 255
    first = cached_features(frozen, "tiny", crops, images, tmp_path)
    torch.testing.assert_close(first, frozen(images), atol=5e-3, rtol=0)
    assert torch.equal(cached_features(None, "tiny", crops.flip(0), images.flip(0), tmp_path), first.flip(0))


def test_the_frozen_path_gives_timms_features_at_the_transformers_own_size(tiny_teacher):
    frozen = create_network("sanet-large", 3).frozen
    image = torch.randn(1, 3, 592, 592)
    resized = torch.nn.functional.interpolate(image, 518, mode="bilinear")
    (expected,) = frozen.vit.forward_intermediates(resized, 1, norm=True, intermediates_only=True)
    torch.testing.assert_close(frozen(image)[:, -expected.shape[1] :], expected, atol=1e-4, rtol=0)


@pytest.fixture
def tiny_decoder(tiny_teacher, tmp_path):
    network = create_network("sanet-large", 11, width=16)
    info = ModelInfo(network="sanet-large", options={"width": 16}, classes=classes_of(CAMVID), input_size="96x64")
    pack(network, info, tmp_path / "decoder.safetensors")
    return tmp_path / "decoder.safetensors"


def test_getting_makes_a_folder_once_and_says_what_it_does(tiny_decoder, tmp_path):
    said = []
    for _ in range(2):
        make_large(tmp_path / "large", said.append, tiny_decoder)
    assert "huggingface.co" in said[0] and said[-1].endswith("already holds it")
    assert Segmenter(tmp_path / "large", "openvino")(RGB).labels.shape == LABELS.shape
    assert not any(name.startswith("frozen") for name in safetensors.torch.load_file(tiny_decoder))
    with pytest.raises(SegError, match="already exists; choose another place"):
        make_large(tmp_path, said.append, tiny_decoder)


def test_a_download_that_differs_or_fails_is_one_line_and_leaves_nothing(tiny_decoder, tmp_path, monkeypatch):
    create = timm.create_model

    def changed(*arguments, **options):
        model = create(*arguments, **options)
        if hasattr(model, "cls_token"):
            model.cls_token.data += 1e-3
        return model

    monkeypatch.setattr(timm, "create_model", changed)
    with pytest.raises(SegError, match="differs from the one that .* delete it from"):
        make_large(tmp_path / "large", print, tiny_decoder)
    monkeypatch.setattr(timm, "create_model", lambda *_, **__: (_ for _ in ()).throw(OSError("offline")))
    with pytest.raises(SegError, match=r"\(offline\); they download from huggingface.co"):
        make_large(tmp_path / "large", print, tiny_decoder)
    assert not (tmp_path / "large").exists()


def test_large_is_within_its_budget_and_right_in_fp16():
    skip_without_dinov2()
    network, info = unpack(LARGE_DECODER)
    assert info.classes == classes_of(STREET)
    rgb, truth = street(320, 192)
    image = torch.from_numpy(load_model().normalisation.batch(rgb))
    peaks = []
    for layer in network.modules():
        if not list(layer.children()):
            layer.register_forward_hook(lambda _, __, output: peaks.append(output.abs().max()))
    with torch.no_grad():
        logits = torch.nn.functional.interpolate(network(image), truth.shape, mode="bilinear")
    assert max(peaks) < torch.finfo(torch.float16).max / 8
    coarse = np.array([STREET.names.index(STREET.tree.lineage(name)[-1]) for name in STREET.names])
    assert (coarse[logits[0].argmax(0)] == truth).mean() > 0.9
    with FlopCounterMode(display=False) as counter:
        network.to("meta")(torch.empty(1, 3, info.input_size.height, info.input_size.width, device="meta"))
    assert 200e9 < counter.get_total_flops() < 300e9


def test_the_teacher_of_a_format_2_folder_labels_a_street():
    skip_without_dinov2()
    teacher = load_teacher(ROOT / "tests/stored/teacher_format_2.safetensors", CAMVID.tree, CPU)
    rgb, truth = street(480, 360)
    assert (SoftLabeller(teacher, CAMVID.tree).probabilities(rgb).argmax(-1).numpy() == truth).mean() > 0.93


def test_pixels_that_a_teacher_leaves_unclaimed_are_taught_as_background(tiny_model, tmp_path):
    folder = shutil.copytree(tiny_model, tmp_path / "teacher")
    info = load_model(folder).info
    Model(folder, info.model_copy(update={"classes": info.classes[:2], "scores_unclaimed": True})).save_info()
    write_image(tmp_path / "data/footage/0.png", RGB)
    task = task_with(tmp_path, "{source: footage}", f"teacher.model={folder}", f"classes={folder}", "data=[]")
    assert task.model.class_names == ["red", "green", "background"]
    assert (task.samples.sets[0][0][1][..., 0] == LABELS).mean() > 0.95
