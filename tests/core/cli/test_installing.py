import runpy
import site

import pytest
import setuptools
from packaging.requirements import Requirement

from helpers import ROOT
from seg_core.cli.installation import Installation
from seg_core.cli.mismatches import find_mismatches
from seg_core.support.shipped import recipe_folder

KERNELS = {"numba-cuda": "0.30.4"}
DESKTOP = {"tensorrt-cu12": "11.4.0.106", "cuda-bindings": "12.9.4", "onnx": "1.20", "numpy": "2.2.6", **KERNELS}
JETSON = {"tensorrt": "10.3.0", "cuda-bindings": "12.9.4", "onnx": "1.20", "torch": "2.5.0a0+872d972e41.nv24.8"}
JETSON |= KERNELS


def mismatches(versions, **facts):
    facts = {"has_gpu": True, "driver_cuda": 12, "driver_cuda_minor": 2, **facts}
    return [" -> ".join(mismatch) for mismatch in find_mismatches(Installation(versions, **facts))]


def test_sound_installations_have_no_mismatch():
    assert not mismatches(DESKTOP) and not mismatches(DESKTOP, driver_cuda=13)
    assert not mismatches(JETSON, is_jetson=True, torch_cuda=12)
    assert not mismatches({"torch": "2.14.1", "cuda-bindings": "13.1"}, has_gpu=False, driver_cuda=None, torch_cuda=13)


@pytest.mark.parametrize(
    ("versions", "facts", "cure"),
    [
        ({}, {"driver_cuda": None}, "ubuntu-drivers install"),
        ({}, {"driver_cuda_minor": 0}, "535 or newer"),
        ({}, {"oldest_capability": (7, 0)}, "for torch"),
        ({"numba-cuda": None}, {}, "numba-cuda[cu12]"),
        ({"tensorrt-cu13": "11.4"}, {}, "pip install tensorrt-cu12"),
        ({"tensorrt-rtx-cu13": "1.7"}, {}, "pip install tensorrt-rtx-cu12"),
        ({"cuda-bindings": "13.0.3"}, {}, '"cuda-bindings<13"'),
        ({"onnx": None}, {}, '".[tensorrt]"'),
        ({"tensorrt-cu12": None}, {"is_jetson": True}, "--system-site-packages"),
        ({"tensorrt": "8.6.2"}, {"is_jetson": True}, "JetPack 6.1"),
        ({"torch": "2.14.1"}, {"torch_cuda": 13}, '"torch>=2.6,<2.11"'),
        ({"torch": "2.9.1"}, {"is_jetson": True}, "NVIDIA's builds"),
        ({"matplotlib": "3.5.1"}, {}, '"matplotlib>=3.9"'),
        ({"setuptools": "79.0.1", "packaging": "21.3"}, {}, '"packaging>=24.2"'),
        ({"setuptools": "80.0", "colcon-core": "0.20"}, {}, '"setuptools<80"'),
        ({"ros-rclpy": "7.1.6"}, {"ros_distribution": "humble"}, "without that extra"),
    ],
)
def test_each_mismatch_has_its_cure(versions, facts, cure):
    (found,) = mismatches({name: version for name, version in {**DESKTOP, **versions}.items() if version}, **facts)
    assert cure in found.partition(" -> ")[2]


def install(folder, name, version, *fields):
    (folder / f"{name}-{version}.dist-info").mkdir()
    lines = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}", *fields]
    (folder / f"{name}-{version}.dist-info/METADATA").write_text("\n".join(lines))


def test_doctor_finds_a_mismatch_among_the_installed_packages(seg, tiny_model, tmp_path, monkeypatch):
    install(tmp_path, "packaging", "21.3")
    install(tmp_path, "setuptools", "79.0.1")
    monkeypatch.syspath_prepend(tmp_path)
    report = seg("doctor", "--model", tiny_model, "--backend", "openvino")
    assert 'beside packaging 21.3\n  cure         pip install "packaging>=24.2"' in report


@pytest.fixture
def extra(tmp_path, monkeypatch):
    """An extra's version limits by package, for an environment that holds only what is in tmp_path."""
    monkeypatch.setattr(site, "getsitepackages", lambda: [str(tmp_path)])
    monkeypatch.setattr(site, "getusersitepackages", lambda: str(tmp_path))

    def read(name, machine="x86_64"):
        given, limits = {}, {}
        monkeypatch.setattr(setuptools, "setup", lambda **fields: given.update(fields))
        monkeypatch.setattr(setuptools, "find_packages", lambda include: [])
        runpy.run_path(str(ROOT / "setup.py"))
        for needed in map(Requirement, given["extras_require"][name] if name else given["install_requires"]):
            if not needed.marker or needed.marker.evaluate({"platform_machine": machine}):
                limits[needed.name] = limits.get(needed.name, needed.specifier) & needed.specifier
        return limits

    return read


def test_the_tensorrt_extra_has_no_torch_and_suits_cuda_12_and_jetpack(extra):
    assert extra("tensorrt").keys() == {"onnx", "onnxruntime", "cuda-bindings", "numba-cuda", "tensorrt-cu12"}
    assert extra("tensorrt", "aarch64").keys() == {"onnx", "onnxruntime", "cuda-bindings", "numba-cuda"}
    assert "13.0.3" not in extra("tensorrt")["cuda-bindings"] and "12.9.4" in extra("tensorrt")["cuda-bindings"]


@pytest.mark.parametrize(("installed", "allowed"), [("1.21.5", ["1.26.4"]), ("2.3.5", ["1.26.4", "2.2.6"])])
def test_numpy_1_is_not_replaced_by_numpy_2(extra, tmp_path, installed, allowed):
    install(tmp_path, "numpy", installed)
    assert list(extra(None)["numpy"].filter(["1.26.4", "2.2.6"])) == allowed


def test_a_fresh_gpu_extra_suits_cuda_12(extra):
    assert list(extra("gpu")["torch"].filter(["2.10.0", "2.11.0"])) == ["2.10.0"]
    assert "13.0.3" not in extra("gpu")["cuda-bindings"]


def test_no_extra_replaces_jetsons_torch(extra, tmp_path):
    install(tmp_path, "torch", JETSON["torch"])
    for name in ("gpu", "train"):
        assert list(extra(name, "aarch64")["torch"].filter([JETSON["torch"], "2.14.1"])) == [JETSON["torch"]]
    assert "13.0.3" not in extra("gpu", "aarch64")["cuda-bindings"]


def test_a_torch_for_cuda_13_keeps_its_bindings(extra, tmp_path):
    install(tmp_path, "torch", "2.14.1", "Requires-Dist: cuda-bindings<14,>=13.0.3")
    assert "13.0.3" in extra("gpu")["cuda-bindings"] and "13.0.3" in extra("tensorrt")["cuda-bindings"]


def test_the_recipes_are_found_from_any_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert (recipe_folder() / "finetune.yaml").read_bytes() == (ROOT / "config/recipes/finetune.yaml").read_bytes()
