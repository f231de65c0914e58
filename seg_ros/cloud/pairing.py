"""CloudMaskPairer each cloud with the mask nearest in time.

message_filters takes the first match rather than the best, and says nothing of the messages that it throws away.
"""

from __future__ import annotations

import statistics
from collections import deque
from collections.abc import Callable
from itertools import pairwise
from typing import Any

from seg_ros.messages.stamps import jumped_back, seconds_of

QUEUE_LENGTH = 15
LONGEST_WAIT_SECONDS = 2.0


class CloudMaskPairer:
    """Every cloud comes out once, through `on_pair` or `on_unpaired`. `now` is seconds on a steady clock."""

    def __init__(self, max_skew: float, on_pair: Callable[[Any, Any], None], on_unpaired: Callable[[], None]) -> None:
        self._max_skew = max_skew
        self._on_pair = on_pair
        self._on_unpaired = on_unpaired
        self._clouds: deque[tuple[float, Any]] = deque()
        self._masks: deque[Any] = deque(maxlen=QUEUE_LENGTH)
        self._newest_cloud: Any = None

    def __len__(self) -> int:
        return len(self._clouds)

    def add_cloud(self, cloud: Any, now: float) -> None:
        if jumped_back(self._newest_cloud, cloud):
            self._reset()
        self._newest_cloud = cloud
        self._clouds.append((now, cloud))
        self.release_ready(now)

    def add_mask(self, mask: Any, now: float) -> None:
        if self._masks and jumped_back(self._masks[-1], mask):
            self._masks.clear()
        self._masks.append(mask)
        self.release_ready(now)

    def release_ready(self, now: float) -> None:
        while self._clouds:
            arrived, cloud = self._clouds[0]
            can_wait = now - arrived < LONGEST_WAIT_SECONDS and len(self._clouds) <= QUEUE_LENGTH
            if can_wait and self._may_get_a_nearer_mask(cloud):
                return
            self._release_oldest()

    def skew_seconds(self) -> float | None:
        """How far the newest cloud's stamp is after the newest mask's."""
        if self._newest_cloud is None or not self._masks:
            return None
        return seconds_of(self._newest_cloud) - seconds_of(self._masks[-1])

    def _reset(self) -> None:
        while self._clouds:
            self._release_oldest()
        # Masks from after the jump may have arrived already, and are kept.
        if self._masks and not jumped_back(self._newest_cloud, self._masks[-1]):
            self._masks.clear()

    def _may_get_a_nearer_mask(self, cloud: Any) -> bool:
        if not self._masks:
            return True
        stamps = [seconds_of(mask) for mask in self._masks]
        gaps = [later - earlier for earlier, later in pairwise(stamps) if later > earlier]
        half_period = statistics.median(gaps) / 2 if gaps else 0
        return seconds_of(cloud) - stamps[-1] > min(half_period, self._max_skew)

    def _release_oldest(self) -> None:
        _, cloud = self._clouds.popleft()

        def skew(mask: Any) -> float:
            return abs(seconds_of(mask) - seconds_of(cloud))

        nearest = min(reversed(self._masks), key=skew, default=None)
        if nearest is not None and skew(nearest) <= self._max_skew:
            self._on_pair(cloud, nearest)
        else:
            self._on_unpaired()
