"""Choosing a backend for a model, and holding its engines."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass

from seg_core.media.sizes import Size, size_of
from seg_core.model.folder import Model
from seg_core.runtime.backends.engine import Backend, Engine, Scorer
from seg_core.runtime.backends.host_path import HostEngine
from seg_core.runtime.backends.registry import OnCpu, OnGpu, Report, candidates, exact_scorer, way_of
from seg_core.runtime.reference import check_frame, stored_reference
from seg_core.runtime.self_check import TOLERANCES, check_file, check_scorer, check_whole_frame, tolerance_of
from seg_core.runtime.view import View
from seg_core.support.errors import SegError, describe

MOST_ENGINES = 6
IDLE_AFTER_FRAMES = 300


@dataclass
class _Held:
    engine: Engine
    last_frame: int


class Engines:
    """Those of the first backend that works. When one of them cannot be built, the next backend takes over."""

    def __init__(self, model: Model, backend: str, precision: str, gpu: int, report: Report) -> None:
        self._model = model
        self._report = report
        self._choices, self.passed_over = candidates(model, backend, precision, gpu)
        self._reference = stored_reference(model)
        self._failures: dict[str, str] = {}
        self._held: dict[Hashable, _Held] = {}
        self._any_size: Engine | None = None
        self._frames = 0
        self._choose()

    @property
    def backend(self) -> Backend:
        return self._choices[0]

    @property
    def take_reduced_frames(self) -> bool:
        """A GPU's graph is built for the camera's own size."""
        return isinstance(way_of(self.backend), OnCpu)

    def for_view(self, view: View) -> Engine:
        self._frames += 1
        while (key := self._key(view)) not in self._held:
            if not self._make_room():
                return self._engine_of_any_size(view)
            try:
                self._held[key] = _Held(self._build(view), self._frames)
            except (SegError, ImportError, OSError) as error:
                if self._held and isinstance(way_of(self.backend), OnCpu):
                    raise  # It has run at other sizes, so the fault lies with this one.
                self._give_up(error)
                self._choose()
                self._report(f"going on with {self.backend}: {describe(error)}")
        self._held[key].last_frame = self._frames
        return self._held[key].engine

    def _choose(self) -> None:
        while True:
            try:
                return self._try(self.backend)
            except (SegError, ImportError, OSError) as error:
                self._give_up(error)

    def _try(self, backend: Backend) -> None:
        """A GPU's engines wait for a camera, since each takes long and fits only one."""
        way = way_of(backend)
        if isinstance(way, OnCpu):
            self._checked_scorer(backend)
        else:
            way.probe(self._model, backend)
            check_file(self._model, self._reference, way.file(self._model, backend.precision))

    def _give_up(self, error: BaseException) -> None:
        self._failures[str(self.backend)] = describe(error)
        if len(self._choices) == 1:
            raise SegError("; ".join(f"{name}: {reason}" for name, reason in self._failures.items())) from None
        self.passed_over.update(self._failures)
        self._choices = self._choices[1:]
        self._held.clear()

    def _checked_scorer(self, backend: Backend) -> Scorer:
        """On a CPU, the check at the stored size vouches for the other sizes."""
        way = way_of(backend)
        assert isinstance(way, OnCpu)
        scorer = way.scorer(self._model, backend, self._reference.size)
        check_file(self._model, self._reference, way.file(self._model, backend.precision))
        check_scorer(scorer, self._reference, tolerance_of(backend.precision, self._reference), self._model.score_names)
        return scorer

    def _key(self, view: View) -> Hashable:
        return view.input_size if isinstance(way_of(self.backend), OnCpu) else view

    def _make_room(self) -> bool:
        """Only an idle engine goes, or a folder of many shapes would rebuild one for every frame."""
        if len(self._held) < MOST_ENGINES:
            return True
        oldest = min(self._held, key=lambda key: self._held[key].last_frame)
        if self._frames - self._held[oldest].last_frame < IDLE_AFTER_FRAMES:
            return False
        del self._held[oldest]
        return True

    def _engine_of_any_size(self, view: View) -> Engine:
        if self._any_size is None:
            backend = self.backend
            if backend.gpu is not None:
                backend = Engines(self._model, "openvino", "auto", 0, self._report).backend
                self._report(f"frames come in over {MOST_ENGINES} sizes; the others go to {backend}")
            way = way_of(backend)
            assert isinstance(way, OnCpu)
            size = view.input_size if self._model.info.fixed_size else None
            self._any_size = HostEngine(way.scorer(self._model, backend, size), self._model.palette)
        return self._any_size

    def _build(self, view: View) -> Engine:
        way = way_of(self.backend)
        if isinstance(way, OnGpu):
            return self._checked_gpu_engine(way, view)
        return HostEngine(way.scorer(self._model, self.backend, view.input_size), self._model.palette)

    def _checked_gpu_engine(self, way: OnGpu, view: View) -> Engine:
        model = self._model
        self._report(f"preparing {self.backend} for {view.camera}")
        check_scorer(exact_scorer(model, self._reference.size), self._reference, TOLERANCES["fp32"], model.score_names)
        frame = check_frame(view.camera)
        expected = exact_scorer(model, view.input_size).logits(view.network_input(frame)).copy()
        logits_size: Size = size_of(expected)
        engine = way.engine(model, self.backend, view, logits_size, self._report)
        check_whole_frame(engine, model, tolerance_of(self.backend.precision, self._reference), view, frame, expected)
        return engine
