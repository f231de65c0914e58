"""The kernel's limit on a socket's receive buffer, for the nodes and for `seg doctor`."""

from pathlib import Path

WANTED_BYTES = 64 * 2**20
RAISE_LIMIT = f"sudo sysctl -w net.core.rmem_max={WANTED_BYTES}"
STOCK_LIMIT = 212992


def kernel_limit() -> int:
    """Older kernels hide it from a container that has a network of its own."""
    try:
        return int(Path("/proc/sys/net/core/rmem_max").read_text())
    except OSError:
        return STOCK_LIMIT
