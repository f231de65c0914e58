"""Runs any ROS command with the DDS buffers that our nodes give themselves.

Example: python -m seg_ros.large_frames ros2 bag play my_bag --clock
"""

import os
import signal
import sys

from seg_ros.middleware.dds_profile import use_large_frame_profile


def main() -> int:
    command = sys.argv[1:]
    if not command or command[0].startswith("-"):
        print(__doc__.strip(), file=sys.stderr)
        return 0 if command in (["-h"], ["--help"]) else 2
    use_large_frame_profile(os.environ)
    # Python ignores this signal, and the command would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    try:
        os.execvp(command[0], command)
    except OSError as error:
        print(f"error: cannot run {command[0]}: {error.strerror}", file=sys.stderr)
        return 1


if __name__ == "__main__":
    raise SystemExit(main())
