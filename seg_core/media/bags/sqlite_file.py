"""ROS 2 bags in SQLite."""

from __future__ import annotations

from array import array
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import apsw
import numpy as np

from seg_core.media.bags.sqlite_access import Database
from seg_core.media.bags.storage import BagFile, Message, Topic
from seg_core.media.source import Findings
from seg_core.support.errors import first_line

TOPICS = "SELECT id, CAST(name AS BLOB), CAST(type AS BLOB), CAST(serialization_format AS BLOB) FROM topics"
ROWS = "SELECT id, topic_id, timestamp FROM messages NOT INDEXED WHERE id >= ? ORDER BY id"
DATA = "SELECT CAST(data AS BLOB) FROM messages WHERE id = ?"
# Past a damaged page the next ids are tried one by one, and after this many in growing strides.
SINGLE_STEPS = 1000
MAX_ROW_ID = 1 << 40
UNREADABLE = (apsw.Error, UnicodeError, MemoryError)


class SqliteFile(BagFile):
    MAGIC = b"SQLite format 3\0"

    def __init__(self, path: Path, findings: Findings) -> None:
        super().__init__(path, findings)
        self._database = Database(path)
        self._topics: dict[int, Topic] = {}
        if self._database.is_truncated:
            self._report_truncated()
        rows = array("q")
        try:
            with self._database.connected() as connection:
                for topic_id, *texts in connection.execute(TOPICS):
                    decoded = [(text or b"").decode(errors="replace") for text in texts]
                    self._topics[topic_id] = Topic.with_ros2_names(*decoded)
                for row in self._readable_rows(connection):
                    rows.extend(row)
                    self.counts[self._topics[row[1]]] += 1
        except UNREADABLE as error:
            self._report_unless_truncated(f"or not a bag: {first_line(error)}")
        self._rows = np.array(rows, np.int64).reshape(-1, 3)

    def messages(self, topics: Collection[Topic]) -> Iterator[Message]:
        wanted = [topic_id for topic_id, topic in self._topics.items() if topic in topics]
        rows = self._rows[np.isin(self._rows[:, 1], wanted)]
        if not len(rows):
            return
        with self._database.connected() as connection:
            for row in rows[np.argsort(rows[:, 2], kind="stable")]:
                row_id, topic_id, time_ns = row.tolist()
                try:
                    found = connection.execute(DATA, (row_id,)).fetchone()
                except UNREADABLE:
                    found = None
                if not found:
                    self._report_unless_truncated(f"at row {row_id}")
                yield Message(self._topics[topic_id], time_ns, found[0] if found else None)

    def log_times(self) -> tuple[int, int]:
        return int(self._rows[:, 2].min()), int(self._rows[:, 2].max())

    def _readable_rows(self, connection: apsw.Connection) -> Iterator[tuple[Any, ...]]:
        next_id = 0
        failures = 0
        while next_id < MAX_ROW_ID:
            try:
                for row in connection.execute(ROWS, (next_id,)):
                    row_id, topic_id, time_ns = row
                    if not next_id <= row_id < MAX_ROW_ID or topic_id not in self._topics or type(time_ns) is not int:
                        raise apsw.CorruptError("a row makes no sense")
                    yield row
                    next_id = row_id + 1
                    failures = 0
                return
            except UNREADABLE:
                if not failures:
                    self._report_unless_truncated(f"at row {next_id}")
                failures += 1
                next_id += 1 << max(failures - SINGLE_STEPS, 0)

    def _report_unless_truncated(self, where: str) -> None:
        if not self._database.is_truncated:
            self._report_damage(where)
