"""DDS's default buffers are smaller than a camera frame, so our processes ask for larger ones.

With Fast DDS that is the publisher's shared-memory segment. With Cyclone it is the subscriber's socket buffer.
"""

from __future__ import annotations

import shlex
from collections.abc import Mapping, MutableMapping
from importlib import metadata
from pathlib import Path

from seg_core.support.socket_buffers import RAISE_LIMIT, WANTED_BYTES, kernel_limit

PROFILES = Path(__file__).parents[1] / "dds"
KILTED_RCLPY = 9
RANGE = "ROS_AUTOMATIC_DISCOVERY_RANGE"
FAST_DDS_2 = "FASTRTPS_DEFAULT_PROFILES_FILE"
FAST_DDS_3 = "FASTDDS_DEFAULT_PROFILES_FILE"
FAST_DDS_VARIABLES = (FAST_DDS_2, FAST_DDS_3, "FASTDDS_BUILTIN_TRANSPORTS")
FAST_DDS_FILES = ("DEFAULT_FASTRTPS_PROFILES.xml", "DEFAULT_FASTDDS_PROFILES.xml")
CYCLONE_URI = "CYCLONEDDS_URI"
# `max` takes as much of it as the kernel allows. `min` would end the process where that is less.
CYCLONE_BUFFER = (
    f'<CycloneDDS><Domain><Internal><SocketReceiveBufferSize max="{WANTED_BYTES}B"/></Internal></Domain></CycloneDDS>'
)
RAISE_LIMIT_AND_RESTART = f"restart this node after: {RAISE_LIMIT}"


def use_large_frame_profile(environment: MutableMapping[str, str]) -> None:
    """Sets up both middlewares, since each ignores the other's variables."""
    _set_up_fast_dds(environment)
    _set_up_cyclone(environment)


def is_fast_dds(rmw: str) -> bool:
    return "fastrtps" in rmw


def cure_for_loss(rmw: str, environment: Mapping[str, str], socket_overflows: bool) -> str:
    """What to do when frames do not reach a process that has this middleware and environment."""
    if is_fast_dds(rmw):
        return _fast_dds_cure(environment, socket_overflows)
    if not socket_overflows:
        return "check the network, and the nodes between the camera and this one"
    cures = [RAISE_LIMIT_AND_RESTART] if kernel_limit() < WANTED_BYTES else []
    if environment.get(CYCLONE_URI) != CYCLONE_BUFFER:
        cures.append(f"remove any smaller SocketReceiveBufferSize from your {CYCLONE_URI}")
    return ", and ".join(cures) or "send compressed frames"


def _fast_dds_cure(environment: Mapping[str, str], socket_overflows: bool) -> str:
    ours = [name for name in (FAST_DDS_2, FAST_DDS_3) if Path(environment.get(name, "")).parent == PROFILES]
    if not ours:
        # Our profile would take the place of the user's, and of any restrictions in it.
        return f"copy the transports in {PROFILES} into your Fast DDS profile, also for the publisher"
    profile = environment[ours[0]]
    cure = f"restart the publisher after: export {ours[0]}={shlex.quote(profile)}"
    if socket_overflows and profile.endswith("network.xml") and kernel_limit() < WANTED_BYTES:
        return f"if the publisher is on another machine, {RAISE_LIMIT_AND_RESTART}; otherwise {cure}"
    return cure


def _set_up_cyclone(environment: MutableMapping[str, str]) -> None:
    """Cyclone reads a list of configurations in which the later ones win, so the user's go after ours."""
    users = environment.get(CYCLONE_URI, "")
    if not users.startswith(CYCLONE_BUFFER):
        environment[CYCLONE_URI] = f"{CYCLONE_BUFFER},{users}" if users else CYCLONE_BUFFER


def _set_up_fast_dds(environment: MutableMapping[str, str]) -> None:
    """Fast DDS takes only one profile, so one that the user has chosen is left alone."""
    if any(map(environment.get, FAST_DDS_VARIABLES)) or any(Path(name).exists() for name in FAST_DDS_FILES):
        return
    is_new = _is_kilted_or_newer()
    local = environment.get("ROS_LOCALHOST_ONLY") == "1"
    if is_new and local:
        # Kilted no longer reads that variable, only the range.
        environment[RANGE] = environment.get(RANGE) or "LOCALHOST"
    if is_new or (not local and environment.get("ROS_DISTRO") != "humble"):
        local = environment.get(RANGE) in ("LOCALHOST", "OFF")
    # For a localhost-only setting ROS adds its own restricted UDP transport, beside which ours would be a leak.
    profile = PROFILES / ("localhost.xml" if local else "network.xml")
    # Fast DDS 3, which came with Kilted, warns about the old name.
    environment[FAST_DDS_3 if is_new else FAST_DDS_2] = str(profile)


def _is_kilted_or_newer() -> bool:
    versions = [int(package.version.partition(".")[0]) for package in metadata.distributions(name="rclpy")]
    return bool(versions) and versions[0] >= KILTED_RCLPY
