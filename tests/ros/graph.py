"""Real node processes, and a node in the test's process that talks to them over DDS."""

import array
import os
import signal
import subprocess
import sys
import time

import numpy as np
import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import TransformStamped, Vector3
from lifecycle_msgs.srv import ChangeState
from rcl_interfaces.srv import GetParameters, SetParameters
from rclpy.executors import SingleThreadedExecutor
from rclpy.parameter import Parameter, parameter_value_to_python
from sensor_msgs.msg import Image

from cameras import camera_message
from helpers import ROOT
from seg_ros.demo.local_run import ros_arguments

PATIENCE_SECONDS = 40
# Cyclone prints this in every process that is kept to loopback.
CYCLONE_ON_LOOPBACK = 'selected interface "lo" is not multicast-capable'


def image_message(rgb, encoding="rgb8", stamp_ns=1, frame_id="eye", **changes):
    fields = {**camera_message(rgb, encoding), **changes}
    fields.update(data=array.array("B", fields["data"]), is_bigendian=0)
    return stamped(Image(**fields), stamp_ns, frame_id)


def stamped(message, stamp_ns, frame_id="eye"):
    message.header.stamp.sec, message.header.stamp.nanosec = divmod(stamp_ns, 10**9)
    message.header.frame_id = frame_id
    return message


def transform(parent, child, stamp_ns=0, ahead=0.0, left=0.0, up=0.0, optical=False):
    message = stamped(TransformStamped(child_frame_id=child), stamp_ns, parent)
    message.transform.translation = Vector3(x=ahead, y=left, z=up)
    if optical:
        turn = message.transform.rotation
        turn.x, turn.y, turn.z, turn.w = -0.5, 0.5, -0.5, 0.5
    return message


def stamp_of(message):
    return message.header.stamp.sec * 10**9 + message.header.stamp.nanosec


def pixels(image):
    return np.frombuffer(image.data, np.uint8).reshape(image.height, image.width, -1).squeeze()


class Child(subprocess.Popen):
    def __init__(self, command, environment, log):
        self._log = log
        with log.open("w") as output:
            super().__init__(command, env=environment, cwd=ROOT, stdout=output, stderr=output, start_new_session=True)

    @property
    def log(self):
        lines = self._log.read_text().splitlines(keepends=True)
        return "".join(line for line in lines if CYCLONE_ON_LOOPBACK not in line)


class Graph:
    def __init__(self, domain, environment, folder):
        self.environment, self._folder = {**environment, "ROS_DOMAIN_ID": str(domain)}, folder
        self._context = rclpy.Context()
        rclpy.init(args=[], context=self._context, domain_id=domain)
        self.node = rclpy.create_node("tester", context=self._context)
        self._executor = SingleThreadedExecutor(context=self._context)
        self._executor.add_node(self.node)
        self._children = []
        self.diagnostics = self.collect(DiagnosticArray, "/diagnostics")

    def close(self):
        for child in self._children:
            if child.poll() is None:
                # Gently first: a killed node leaves its shared memory behind.
                os.killpg(child.pid, signal.SIGCONT)
                os.killpg(child.pid, signal.SIGINT)
                try:
                    child.wait(15)
                except subprocess.TimeoutExpired:
                    os.killpg(child.pid, signal.SIGKILL)
            print(child.log)
        self._executor.shutdown()
        self.node.destroy_node()
        self._context.shutdown()

    def run(self, *command):
        log = self._folder / f"child{len(self._children)}.log"
        self._children.append(Child(list(map(str, command)), self.environment, log))
        return self._children[-1]

    def start(self, executable, *arguments, **parameters):
        return self.run(sys.executable, "-m", f"seg_ros.{executable}", *ros_arguments(parameters), *arguments)

    def collect(self, kind, topic, qos=50):
        messages = []
        self.node.create_subscription(kind, topic, messages.append, qos)
        return messages

    def spin(self, seconds):
        until = time.monotonic() + seconds
        while (left := until - time.monotonic()) > 0:
            self._executor.spin_once(left)

    def until(self, condition, meanwhile=lambda: None):
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not (result := condition()):
            assert time.monotonic() < deadline, "what the test waited for did not happen"
            meanwhile()
            self.spin(0.05)
        return result

    def camera(self, topic="image", kind=Image, qos=5):
        publisher = self.node.create_publisher(kind, topic, qos)
        self.until(publisher.get_subscription_count)
        return publisher

    def answer(self, camera, message, outputs):
        """Sends a frame until something comes back with its stamp."""
        matching = lambda: [output for output in outputs if stamp_of(output) == stamp_of(message)]  # noqa: E731
        return self.until(matching, lambda: camera.publish(message))[0]

    def status(self, condition=lambda status, values: True, meanwhile=lambda: None):
        """The next diagnostic status that fits, with its values."""
        self.diagnostics.clear()

        def fitting():
            statuses = [status for message in self.diagnostics for status in message.status]
            pairs = [(status, {pair.key: pair.value for pair in status.values}) for status in statuses]
            return [pair for pair in pairs if condition(*pair)]

        return self.until(fitting, meanwhile)[0]

    def call(self, kind, name, request):
        client = self.node.create_client(kind, name)
        self.until(client.service_is_ready)
        # Fast DDS loses an answer that is sent before the server has discovered the client.
        self.spin(0.2)
        answer = client.call_async(request)
        self.until(answer.done)
        self.node.destroy_client(client)
        return answer.result()

    def get(self, name, node="/segmentation"):
        values = self.call(GetParameters, f"{node}/get_parameters", GetParameters.Request(names=[name])).values
        return parameter_value_to_python(values[0])

    def set(self, name, value, node="/segmentation"):
        request = SetParameters.Request(parameters=[Parameter(name, value=value).to_parameter_msg()])
        return self.call(SetParameters, f"{node}/set_parameters", request).results[0]

    def transition(self, label):
        request = ChangeState.Request()
        request.transition.label = label
        return self.call(ChangeState, "/segmentation/change_state", request).success
