# ROS 2 Jazzy with TensorRT. This file has never been built: there was no Docker engine to try it on.
#   docker build -t seg_ros .
#   docker run --gpus all --network host --ipc host -v seg_ros_cache:/cache seg_ros \
#       ros2 launch seg_ros segmentation.launch.py image:=/camera/image_raw
FROM ros:jazzy-ros-base

RUN apt-get update \
    && apt-get install -y --no-install-recommends python3-venv ros-jazzy-vision-msgs ros-jazzy-sensor-msgs-py \
    && rm -rf /var/lib/apt/lists/*

# The torch and TensorRT wheels bring CUDA with them; the container runtime brings the driver.
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility XDG_CACHE_HOME=/cache PATH=/opt/venv/bin:$PATH
COPY . /workspace/src/seg_ros
WORKDIR /workspace
RUN python3 -m venv --system-site-packages /opt/venv \
    && pip install --no-cache-dir "./src/seg_ros[gpu]" "setuptools<80" \
    && . /opt/ros/jazzy/setup.sh \
    && python -m colcon build

ENTRYPOINT ["bash", "-c", "source /workspace/install/setup.bash && exec \"$@\"", "--"]
CMD ["ros2", "launch", "seg_ros", "segmentation.launch.py"]
