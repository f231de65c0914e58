"""Teachers for the tests."""

import pytest


@pytest.fixture
def tiny_teacher(monkeypatch):
    """A seeded, untrained transformer, which needs no download and still tells colours apart."""
    import timm
    import torch

    create = timm.create_model

    def small(name, *arguments, **options):
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(0)
            if name.startswith("vit_"):
                return create(name, depth=2, embed_dim=24, num_heads=1, **options)
            return create(name, **options)

    monkeypatch.setattr(timm, "create_model", small)


def skip_without_dinov2():
    import timm

    try:
        timm.create_model("vit_base_patch14_dinov2.lvd142m", pretrained=True)
    except Exception as error:
        pytest.skip(f"DINOv2 does not download: {error}")
