# ROS 2 Jazzy with TensorRT, for x86-64. This file has never been built: there was no Docker engine to try it on.
#   docker build --build-arg UID=$(id -u) -t seg_ros .
#   docker run --gpus all --network host --ipc host -v seg_ros_home:/home/seg seg_ros \
#       ros2 launch seg_ros segmentation.launch.py image:=/camera/image_raw
FROM ros:jazzy-ros-base

RUN apt-get update \
    && apt-get install -y --no-install-recommends python3-venv ros-jazzy-vision-msgs ros-jazzy-sensor-msgs-py \
    && rm -rf /var/lib/apt/lists/*

# TensorRT's wheels bring CUDA with them; the container runtime brings the driver. EXTRAS=gpu adds torch.
ARG EXTRAS=tensorrt
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility PATH=/opt/venv/bin:$PATH
COPY . /workspace/src/seg_ros
WORKDIR /workspace
RUN python3 -m venv --system-site-packages /opt/venv \
    && pip install --no-cache-dir "./src/seg_ros[$EXTRAS]" \
    && . /opt/ros/jazzy/setup.sh \
    && colcon build

# Fast DDS's shared memory carries no frames between two users, so this must be the camera driver's.
# The home folder holds the engine cache and ROS's logs.
ARG UID=1000
RUN useradd --non-unique --uid "$UID" --create-home seg
ENV HOME=/home/seg
USER seg

ENTRYPOINT ["bash", "-c", "source /workspace/install/setup.bash && exec \"$@\"", "--"]
CMD ["ros2", "launch", "seg_ros", "segmentation.launch.py"]
