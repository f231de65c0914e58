"""The engine of the first backend that works."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeVar

from seg_core.runtime.backends.interface import Backend, BuildError, Report, Scorer, building
from seg_core.runtime.backends.registry import ON_CPU, ON_GPU, candidates, exact_backend
from seg_core.runtime.engines.device import DeviceEngine, NetworkBuilder
from seg_core.runtime.engines.host import HostEngine
from seg_core.runtime.engines.job import Engine, Job, PendingImages
from seg_core.runtime.model_files import ModelFiles
from seg_core.runtime.self_check import check_reference, tolerance_of
from seg_core.runtime.view import View
from seg_core.support.errors import SegError

T = TypeVar("T")


class FallbackEngine:
    """When a backend cannot build for a frame, the next one that can takes over. If none can, it stays."""

    def __init__(self, files: ModelFiles, backend: str, precision: str, gpu: int, batch: int, report: Report) -> None:
        self._files = files
        self._batch = batch
        self._report = report
        self._untried, self.passed_over = candidates(
            files.model, backend, precision, gpu, files.reference.int8_objection
        )
        self._exact_backend = exact_backend(files.model)
        self._fall_back(lambda engine: None, {})

    def prepare(self, view: View) -> None:
        self._run(lambda engine: engine.prepare(view))

    def submit(self, jobs: Sequence[Job]) -> Sequence[PendingImages]:
        return self._run(lambda engine: engine.submit(jobs))

    def _run(self, action: Callable[[Engine], T]) -> T:
        try:
            return action(self._engine)
        except BuildError as error:
            cause = str(error)
        result = self._fall_back(action, {str(self.backend): cause})
        self._report(f"going on with {self.backend}: {cause}")
        return result

    def _fall_back(self, action: Callable[[Engine], T], failures: dict[str, str]) -> T:
        for place, backend in enumerate(self._untried):
            try:
                with building():
                    engine = self._open(backend)
                result = action(engine)
            except BuildError as error:
                failures[str(backend)] = str(error)
                continue
            self.backend: Backend = backend
            self._engine: Engine = engine
            self._untried = self._untried[place + 1 :]
            self.passed_over.update(failures)
            return result
        raise SegError("; ".join(f"{name}: {reason}" for name, reason in failures.items()))

    def _open(self, backend: Backend) -> Engine:
        if backend.gpu is None:
            return HostEngine(self._checked_scorers(backend)())
        model = self._files.model
        spec = ON_GPU[backend.name]
        content = self._files.read(spec.file(model, backend.precision))
        builder = NetworkBuilder(
            model=model,
            backend=backend,
            networks=spec.open(model, content, backend, self._report),
            batch=self._batch,
            exact=self._checked_scorers(self._exact_backend),
            tolerance=tolerance_of(backend.precision, self._files.reference),
            report=self._report,
        )
        return DeviceEngine(builder)

    def _checked_scorers(self, backend: Backend) -> Callable[[], Scorer]:
        """The check at the stored size vouches for the other sizes. What it compiled is not kept."""
        model, reference = self._files.model, self._files.reference
        spec = ON_CPU[backend.name]
        content = self._files.read(spec.file(model, backend.precision))
        new_scorer = partial(spec.open, model, content, backend, self._report)
        logits = new_scorer().logits(reference.frame)
        check_reference(logits, reference, tolerance_of(backend.precision, reference), model.score_names)
        return new_scorer
