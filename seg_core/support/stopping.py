"""Deferring signals, so that a command can stop cleanly."""

from __future__ import annotations

import signal
import threading
from typing import Any


class StopRequest:
    """Within the block, Ctrl-C, SIGTERM and a closed terminal only set `signal`, so that files can be finished."""

    def __init__(self) -> None:
        self.signal = 0
        self._handlers: dict[int, Any] = {}

    def __enter__(self) -> None:
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
                if signal.getsignal(number) != signal.SIG_IGN:  # As under nohup.
                    self._handlers[number] = signal.signal(number, self._on_signal)

    def __exit__(self, *_: object) -> None:
        for number, handler in self._handlers.items():
            signal.signal(number, handler)

    def _on_signal(self, number: int, _: object) -> None:
        self.signal = number
