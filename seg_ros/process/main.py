"""A node's process: DDS set-up, signals, spinning and the exit code."""

from __future__ import annotations

import importlib
import os
import signal
import sys
import threading
import traceback
from collections.abc import Callable

from seg_core.support.errors import SegError, describe
from seg_core.support.tuning import tune_for_streaming
from seg_ros.middleware.dds_profile import use_large_frame_profile
from seg_ros.middleware.shared_memory import remove_own_segments
from seg_ros.process.log_folder import WITHOUT_LOG_FILE, log_folder_problem

THREAD_GRACE_SECONDS = 3.0


class Process:
    """Lets any thread end the process, with or without a failure."""

    def __init__(self) -> None:
        self.ending = False
        self.failure: str | None = None
        self._threads: list[threading.Thread] = []

    def end(self, failure: str | None = None) -> None:
        self.failure = self.failure or failure
        self.ending = True

    def end_on_signals(self) -> None:
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: self.end())

    def guarded(self, work: Callable[[], None]) -> None:
        """A node whose work has failed must not stay up and silent."""
        try:
            work()
        except Exception as error:
            expected = (SegError, OSError, ImportError)
            if not isinstance(error, expected) and "rclpy" not in type(error).__module__:
                traceback.print_exc()
            self.end(describe(error))

    def start_thread(self, work: Callable[[], None]) -> threading.Thread:
        self._threads = [thread for thread in self._threads if thread.is_alive()]
        self._threads.append(threading.Thread(target=self.guarded, args=[work], daemon=True))
        self._threads[-1].start()
        return self._threads[-1]

    def join_threads(self) -> bool:
        for thread in self._threads:
            thread.join(THREAD_GRACE_SECONDS)
        return not any(thread.is_alive() for thread in self._threads)

    def report(self) -> int:
        if self.failure:
            print(f"error: {self.failure}", file=sys.stderr, flush=True)
        return 1 if self.failure else 0


def start_ros(arguments: list[str]) -> str | None:
    """Signals are left to `Process`. Returns why ROS writes no log file, if it does not."""
    import rclpy
    from rclpy.signals import SignalHandlerOptions

    log_problem = log_folder_problem()
    if log_problem:
        arguments = [*WITHOUT_LOG_FILE, *arguments]
    try:
        rclpy.init(args=[sys.argv[0], *arguments], signal_handler_options=SignalHandlerOptions.NO)
    except RuntimeError as error:
        raise SegError(" ".join(str(error).split()).partition(", at ")[0]) from None
    return log_problem


def _spin(process: Process, module: str, class_name: str) -> None:
    import rclpy
    from rclpy.executors import SingleThreadedExecutor
    from rclpy.utilities import remove_ros_args

    node_class = getattr(importlib.import_module(module), class_name)
    log_problem = start_ros(sys.argv[1:])
    if unknown := remove_ros_args()[1:]:
        raise SegError(f"unknown argument {unknown[0]}; set parameters with --ros-args -p NAME:=VALUE")
    node = node_class(process)
    if log_problem:
        node.get_logger().info(f"writing no log file ({log_problem}); set ROS_LOG_DIR for one")
    executor = SingleThreadedExecutor()
    executor.add_node(node)

    def spin() -> None:
        while not process.ending:
            executor.spin_once(timeout_sec=0.1)

    process.guarded(spin)
    if not process.join_threads():
        # A thread stuck in an engine would hang or crash the interpreter's shutdown.
        remove_own_segments()
        os._exit(process.report())
    executor.shutdown()
    node.destroy_node()
    rclpy.shutdown()


def run_node(module: str, class_name: str) -> int:
    """The node is imported only here, so that a signal or a missing package during its import is handled too."""
    process = Process()
    process.end_on_signals()
    use_large_frame_profile(os.environ)
    tune_for_streaming()
    process.guarded(lambda: _spin(process, module, class_name))
    # `ros2 launch` passes on a Ctrl-C that the terminal has already delivered.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    return process.report()
