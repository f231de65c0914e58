"""Loading a model for the node's cameras, at its start or while another keeps labelling."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from seg_core.media.sizes import Size
from seg_core.model.folder import load_model
from seg_core.runtime.camera_settings import CameraSettings
from seg_core.runtime.masks.groups import camera_classes
from seg_core.runtime.segmenter import LARGEST_BATCH, Segmenter
from seg_core.runtime.stream import Stream
from seg_core.support.errors import SegError, describe
from seg_ros.process.parameters import Parameters
from seg_ros.segmentation.settings import STREAM_SETTINGS


class PreparedModel(NamedTuple):
    segmenter: Segmenter
    streams: list[Stream]


@contextmanager
def _errors_of(camera: str) -> Iterator[None]:
    try:
        yield
    except SegError as error:
        raise SegError(f"camera {camera}: {error}" if camera else str(error)) from None


class ModelLoader(NamedTuple):
    """The settings that every model of a configured node gets."""

    engine: Mapping[str, Any]
    cameras: Mapping[str, CameraSettings]

    @classmethod
    def from_parameters(cls, settings: Parameters, names: Sequence[str], report: Callable[[str], None]) -> ModelLoader:
        engine = {name: settings[name] for name in ("backend", "precision", "size", "gpu")}
        cameras = {
            camera: CameraSettings(**{name: settings.of_part(camera, name) for name in STREAM_SETTINGS})
            for camera in names
        }
        return cls({**engine, "batch": min(len(names), LARGEST_BATCH), "report": report}, cameras)

    def check(self, model: str) -> None:
        """Refuses at once what model.json alone shows to be wrong."""
        found = load_model(model)
        for camera, settings in self.cameras.items():
            with _errors_of(camera):
                camera_classes(found, settings)

    def load(self, model: str) -> PreparedModel:
        segmenter = Segmenter(model, **self.engine)
        streams = []
        for camera, settings in self.cameras.items():
            with _errors_of(camera):
                streams.append(segmenter.stream(settings))
        return PreparedModel(segmenter, streams)


class ModelChange:
    """Loads a model and prepares it for the cameras' sizes. `run` is for a thread of its own."""

    def __init__(self, loader: ModelLoader, model: str, sizes: Sequence[Size | None]) -> None:
        self.model = model
        self.loaded: PreparedModel | None = None
        self.failure: str | None = None
        self._loader = loader
        self._sizes = sizes

    def run(self) -> None:
        try:
            loaded = self._loader.load(self.model)
            for stream, size in zip(loaded.streams, self._sizes, strict=True):
                if size:
                    stream.prepare(size)
            self.loaded = loaded
        except Exception as error:  # Whatever it is, the present model goes on.
            self.failure = describe(error)
