import numpy as np
import pytest
import torch
from reference.seeded import seeded_tensor
from torch import nn

from helpers import ROOT, authors_tensors, real_or_drawn_street, relative_error, street
from seg_core import SegError
from seg_core.export.folder import write_graphs
from seg_core.export.quantise import quantise
from seg_core.export.tracing import trace_onnx
from seg_core.importing.sanet_names import authors_name
from seg_core.media.images import write_image
from seg_core.media.sizes import Size
from seg_core.model.folder import Model, ModelInfo, classes_of, load_model
from seg_core.model.label_sets import CAMVID
from seg_core.networks import create_network
from seg_core.networks.blocks import BinPool
from seg_core.networks.weights import load_network, save_weights
from seg_core.runtime.backends.openvino_engine import OpenVinoEngine
from seg_core.runtime.backends.tensorrt_api import load_tensorrt
from seg_core.runtime.backends.torch_engine import fold_batch_norm
from seg_core.runtime.check_frame import check_frame
from seg_core.runtime.graph.onnx_edits import parse_onnx
from seg_core.runtime.view import View
from seg_core.training.checkpoints import read_checkpoint
from whole_frames import graph_of, in_a_process_without_torch

NETWORKS = {
    "sanet-s": ("sanet-s", {}),
    "sanet-m": ("sanet-m", {}),
    "sanet-l": ("sanet-l", {}),
    "sanet-lite": ("sanet-lite", {}),
    "sanet-lite-whole": ("sanet-lite", {"encoder": "resnet18", "detail": True, "context": "apppm", "decoder": "sad"}),
    "sanet-large": ("sanet-large", {"encoder": "test_vit", "width": 16}),
    "edpnet": ("edpnet", {}),
    "edpnet-resnet": ("edpnet", {"backbone": "resnet50", "output_stride": 8, "pooling": "max", "decoder": False}),
}


@pytest.mark.parametrize(("size", "parameters"), [("s", 8_264_820), ("m", 11_901_428), ("l", 17_957_620)])
def test_sanet_gives_the_authors_outputs(size, parameters):
    network, tensors = create_network(f"sanet-{size}", 19).eval(), authors_tensors(size)
    network.load_state_dict({name: tensors[authors_name(name)] for name in network.state_dict()})
    with torch.no_grad():
        outputs = network.all_outputs(torch.from_numpy(seeded_tensor("input", [1, 3, 136, 264])))
    expected = np.load(ROOT / f"tests/reference/sanet_{size}_outputs.npz")
    for name, output in outputs._asdict().items():
        assert relative_error(output, expected[name]) < 1e-5
    assert sum(weight.numel() for name, weight in network.named_parameters() if "_head" not in name) == parameters


def lively_network(name, options):
    """With batch norms that do something, as a trained network's do."""
    torch.manual_seed(0)
    network = create_network(name, 11, **options)
    for norm in network.modules():
        if isinstance(norm, nn.BatchNorm2d):
            nn.init.uniform_(norm.weight, 0.3, 0.8)
            nn.init.normal_(norm.bias, std=0.1)
            nn.init.uniform_(norm.running_var, 0.5, 1.5)
    return network


def saved_model(folder, name, options, network):
    model = Model(folder, ModelInfo(network=name, options=options, classes=classes_of(CAMVID), input_size="128x96"))
    save_weights(network, model.weights_path)
    model.save_info()
    model.onnx_path("fp32").write_bytes(trace_onnx(model))
    return load_model(folder)


def assert_onnx_agrees(model, network, size):
    rgb = check_frame(size)
    with torch.no_grad():
        expected = network.eval()(torch.from_numpy(model.normalisation.batch(rgb)))[0].permute(1, 2, 0)
    assert relative_error(OpenVinoEngine(model, size, model.read_graph("fp32")).logits(rgb), expected) < 1e-4


@pytest.mark.parametrize("choice", NETWORKS)
class TestContract:
    @pytest.fixture(scope="class")
    def built(self):
        return {}

    @pytest.fixture
    def subject(self, choice, built, tmp_path_factory):
        if choice not in built:
            network = lively_network(*NETWORKS[choice]).eval()
            built[choice] = saved_model(tmp_path_factory.mktemp(choice), *NETWORKS[choice], network), network
        return built[choice]

    def test_every_weight_gets_a_gradient(self, choice):
        network = lively_network(*NETWORKS[choice])
        outputs = network.all_outputs(torch.randn(2, 3, 65, 71))
        sum(output.square().mean() for output in outputs if output is not None).backward()
        assert outputs.logits.shape[:2] == outputs.auxiliary.shape[:2] == (2, 11)
        trained = [weight for name, weight in network.named_parameters() if not name.startswith("frozen.")]
        assert all(weight.grad is not None and weight.grad.isfinite().all() for weight in trained)

    def test_loads_and_folds_to_the_same_function(self, subject):
        (model, network), image = subject, torch.randn(1, 3, 33, 129)
        loaded = load_network(model)
        with torch.no_grad():
            assert torch.equal(loaded(image), network(image))
            assert loaded(torch.randn(1, 3, 1, 1)).shape == (1, 11, 1, 1)
            fold_batch_norm(loaded)
            assert relative_error(loaded(image), network(image)) < 1e-5
        norms = [sum(isinstance(layer, nn.BatchNorm2d) for layer in each.modules()) for each in (loaded, network)]
        assert norms[0] < 0.5 * norms[1]

    def test_onnx_agrees_at_an_odd_size(self, subject):
        assert_onnx_agrees(*subject, Size(203, 75))

    def test_the_whole_frame_runs_and_builds_without_torch(self, subject, tmp_path):
        write_graphs(subject[0], ["fp16"])
        write_image(tmp_path / "frame.png", real_or_drawn_street(128, 96))
        in_a_process_without_torch(tmp_path / "frame.png", subject[0].folder)

    def test_int8_survives_our_rewrite_and_builds(self, subject):
        model, size = subject[0], Size(200, 120)
        if model.info.network == "sanet-large":
            pytest.skip("it has no INT8")
        int8 = quantise(model, parse_onnx(model.read_graph("fp32"), "fp32"), [street(128, 96)[0]]).SerializeToString()
        model.onnx_path("int8").write_bytes(int8)
        rewritten, plain = (OpenVinoEngine(model, each, int8).logits(check_frame(size)) for each in (size, None))
        assert relative_error(rewritten, plain) < 0.02
        pytest.importorskip("tensorrt_rtx")
        fp32, int8 = (
            len(load_tensorrt("tensorrt_rtx").build(graph_of(model, precision, View.of(model, size))))
            for precision in ("fp32", "int8")
        )
        # The plan of a small network is mostly code.
        assert 0 < int8 < max(0.8 * fp32, 15e6)


@pytest.mark.parametrize(
    "options", [{"context": "none", "decoder": "add"}, {"context": "ppm"}, {"context": "sppm"}, {"context": "dappm"}]
)
def test_sanet_ablations_train_and_export(options, tmp_path):
    network = lively_network("sanet-s", options)
    network(torch.randn(2, 3, 64, 64)).mean().backward()
    assert all(weight.grad is not None for weight in network.context.parameters())
    assert_onnx_agrees(saved_model(tmp_path, "sanet-s", options, network.eval()), network, Size(331, 131))


@pytest.mark.parametrize("options", [{"bins": [], "backbone": "resnet50"}, {"bins": [1], "pooling": "average"}])
def test_edpnet_without_decoder_has_the_backbones_stride(options):
    with torch.no_grad():
        assert create_network("edpnet", 8, decoder=False, **options).eval()(torch.randn(1, 3, 64, 96)).shape == (
            1,
            8,
            4,
            6,
        )


@pytest.mark.parametrize("bins", [1, 2, 3, 6])
@pytest.mark.parametrize("shape", [(1, 1), (5, 7), (30, 13)])
def test_adaptive_bins_are_torchs(bins, shape):
    x = torch.randn(2, 3, *shape)
    torch.testing.assert_close(BinPool(bins)(x), nn.AdaptiveAvgPool2d(bins)(x))


def test_fixed_windows_are_ordinary_pooling_where_they_divide():
    x = torch.randn(1, 2, 12, 18)
    torch.testing.assert_close(BinPool(3, "max")(x), nn.MaxPool2d((4, 6))(x))
    torch.testing.assert_close(BinPool(3, "average")(x), nn.AvgPool2d((4, 6))(x))


def test_unknown_names_are_refused():
    with pytest.raises(SegError, match="sanet-s, sanet-m, sanet-l, edpnet"):
        create_network("unet", 3)
    for encoder in ("no_such_net", "hf-hub:someone/resnet18"):
        with pytest.raises(SegError, match="timm has no encoder"):
            create_network("sanet-lite", 3, encoder=encoder)
    with pytest.raises(SegError, match="unknown key 'contxt'"):
        create_network("sanet-s", 3, contxt="ppm")


def test_an_old_torch_reads_no_pickles(refused, tmp_path, monkeypatch):
    torch.save({}, tmp_path / "net.pt")
    monkeypatch.setattr(torch, "__version__", type(torch.__version__)("2.5.0a0+872d972e41.nv24.08"))
    assert "cannot read" in refused("import", tmp_path / "net.pt", "--out", tmp_path / "model")
    with pytest.raises(SegError, match="2.6 or newer"):
        read_checkpoint(tmp_path / "net.pt")
