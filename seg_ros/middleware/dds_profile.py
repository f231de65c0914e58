"""Fast DDS loses frames larger than its default shared-memory segment, so our processes get a larger one."""

from __future__ import annotations

from collections.abc import MutableMapping
from importlib import metadata
from pathlib import Path

PROFILES = Path(__file__).parents[1] / "dds"
KILTED_RCLPY = 9
RANGE = "ROS_AUTOMATIC_DISCOVERY_RANGE"
FAST_DDS_2 = "FASTRTPS_DEFAULT_PROFILES_FILE"
FAST_DDS_3 = "FASTDDS_DEFAULT_PROFILES_FILE"
USER_VARIABLES = (FAST_DDS_2, FAST_DDS_3, "FASTDDS_BUILTIN_TRANSPORTS")
USER_FILES = ("DEFAULT_FASTRTPS_PROFILES.xml", "DEFAULT_FASTDDS_PROFILES.xml")


def _is_kilted_or_newer() -> bool:
    versions = [int(package.version.partition(".")[0]) for package in metadata.distributions(name="rclpy")]
    return bool(versions) and versions[0] >= KILTED_RCLPY


def use_large_frame_profile(environment: MutableMapping[str, str]) -> None:
    """Does nothing where the user has configured Fast DDS."""
    if any(environment.get(name) for name in USER_VARIABLES) or any(Path(name).exists() for name in USER_FILES):
        return
    is_new = _is_kilted_or_newer()
    local = environment.get("ROS_LOCALHOST_ONLY") == "1"
    if is_new and local:
        # Kilted no longer reads that variable, so its wish is put in the words that Kilted knows.
        environment[RANGE] = environment.get(RANGE) or "LOCALHOST"
    if is_new or (not local and environment.get("ROS_DISTRO") != "humble"):
        local = environment.get(RANGE) in ("LOCALHOST", "OFF")
    # For a localhost-only setting ROS adds its own restricted UDP transport, beside which ours would be a leak.
    profile = PROFILES / ("localhost.xml" if local else "network.xml")
    # Fast DDS 3, which came with Kilted, warns about the old name.
    environment[FAST_DDS_3 if is_new else FAST_DDS_2] = str(profile)
