"""PointCloud2 to coordinates, and back with labels."""

from __future__ import annotations

import array

import numpy as np
from sensor_msgs.msg import PointCloud2, PointField
from sensor_msgs_py.point_cloud2 import dtype_from_fields

from seg_core.support.errors import SegError

ADDED_BYTES = 8


def _records(cloud: PointCloud2) -> np.ndarray:
    """The points' bytes, one point a row. sensor_msgs_py's reader would take row padding for points."""
    used = cloud.width * cloud.point_step
    if cloud.row_step < used or len(cloud.data) != cloud.height * cloud.row_step:
        # Many drivers leave row_step unset.
        if len(cloud.data) != cloud.height * used:
            raise SegError(f"the cloud's {len(cloud.data)} bytes do not fit its width, height and steps")
        return np.frombuffer(cloud.data, np.uint8).reshape(cloud.height * cloud.width, cloud.point_step)
    rows = np.frombuffer(cloud.data, np.uint8).reshape(cloud.height, cloud.row_step)
    return np.ascontiguousarray(rows[:, :used]).reshape(cloud.height * cloud.width, cloud.point_step)


def _coordinates(cloud: PointCloud2, records: np.ndarray) -> np.ndarray:
    """A view of the records with the fields x, y and z."""
    fields = [field for field in cloud.fields if field.name in ("x", "y", "z")]
    floats = (PointField.FLOAT32, PointField.FLOAT64)
    if sorted(field.name for field in fields if field.datatype in floats) != ["x", "y", "z"]:
        raise SegError(f"the cloud has no floating-point x, y and z, only {[field.name for field in cloud.fields]}")
    single = [PointField(name=field.name, offset=field.offset, datatype=field.datatype, count=1) for field in fields]
    try:
        layout = dtype_from_fields(single, records.shape[1])
    except ValueError:
        raise SegError("the cloud's x, y and z do not fit in its point_step") from None
    return records.ravel().view(layout.newbyteorder(">" if cloud.is_bigendian else "<"))


def read_xyz(cloud: PointCloud2) -> np.ndarray:
    points = _coordinates(cloud, _records(cloud))
    return np.array([points["x"], points["y"], points["z"]], np.float32)


def _fields_with_labels(cloud: PointCloud2, start: int) -> list[PointField]:
    """A field whose name we need gets `original_` in front, as often as it takes to be unique."""
    names = {field.name for field in cloud.fields}
    fields = []
    for field in cloud.fields:
        name = field.name
        while field.name in ("rgb", "rgba", "label") and name in names:
            name = f"original_{name}"
        fields.append(PointField(name=name, offset=field.offset, datatype=field.datatype, count=field.count))
    fields.append(PointField(name="rgb", offset=start, datatype=PointField.FLOAT32, count=1))
    fields.append(PointField(name="label", offset=start + 4, datatype=PointField.UINT8, count=1))
    return fields


def with_labels(cloud: PointCloud2, labels: np.ndarray, palette: np.ndarray, dropped: list[int]) -> PointCloud2:
    """Every original byte, then `rgb` and `label`. In an organised cloud, dropped points become NaN."""
    start = cloud.point_step + -cloud.point_step % ADDED_BYTES
    # For each id, the bytes that a point gains: a packed 0x00RRGGBB, the id, and padding.
    added = np.zeros((256, ADDED_BYTES), np.uint8)
    added[:, slice(1, 4) if cloud.is_bigendian else slice(2, None, -1)] = palette
    added[:, 4] = np.arange(256)
    layout = {"names": ["kept", "added"], "formats": [f"V{cloud.point_step}", "u8"], "offsets": [0, start]}
    points: np.ndarray = np.zeros(len(labels), np.dtype(layout))  # type: ignore[call-overload]
    points["kept"] = _records(cloud).ravel().view(points.dtype["kept"])
    points["added"] = added.view(np.uint64)[:, 0].take(labels)
    records = points.view(np.uint8).reshape(len(labels), start + ADDED_BYTES)
    width = cloud.width
    is_dense = cloud.is_dense
    if dropped and (unwanted := np.isin(labels, dropped)).any():
        if cloud.height == 1:
            records = records[~unwanted]
            width = len(records)
        else:
            _coordinates(cloud, records)[unwanted] = (np.nan,) * 3
            is_dense = False
    data = array.array("B")
    data.frombytes(records.ravel().data)
    step = records.shape[1]
    return PointCloud2(
        header=cloud.header,
        height=cloud.height,
        width=width,
        fields=_fields_with_labels(cloud, start),
        is_bigendian=cloud.is_bigendian,
        point_step=step,
        row_step=width * step,
        data=data,
        is_dense=is_dense,
    )
