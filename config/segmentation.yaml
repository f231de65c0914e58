# Every parameter at its default. Copy it, edit it, and pass it as params_file:=...
/**/segmentation:
  ros__parameters:
    model: ""                  # lite, large or a model folder; empty for lite; also changes while running
    backend: auto              # auto, tensorrt, torch or openvino
    precision: auto            # auto, fp32, fp16 or int8
    size: ""                   # the network's input, such as 1024x512; empty for the model's pixel count
    gpu: 0
    cameras: [""]              # [front, rear] reads front/image and rear/image; ROS cannot read an empty []
    image_transport: raw       # compressed, foxglove or ffmpeg read <image>/compressed and so on

    # One of several cameras may have its own of these, such as front.rotate.
    rotate: 0                  # 0, 90, 180 or 270: the clockwise turn that makes the image upright
    crop: ""                   # such as [0, 0, 1280, 600]: x, y, width and height of the only part that is labelled
    mask: ""                   # an image of the camera's shape; its black (bonnet, lens rim) is never labelled
    groups: [""]               # such as ["drivable=road", "people=pedestrian+bicyclist"]
    label_set: ""              # camvid, cityscapes or a class file, to publish its ids; empty for the model's own
    steady: true               # labels carry over from frame to frame, and so flicker less
    legend: false              # draws the class names on the overlay
    blind_check: true          # a black, white, covered or pure-noise frame is left unlabelled
    bit_depth: 0               # how many of a 16-bit frame's bits are used; 0 finds it from the frames

    autostart: true            # false leaves it to a lifecycle manager

    # These also change while running, with `ros2 param set`.
    overlay_opacity: 0.5
    max_jpeg_fps: 0.0          # the most JPEG overlays a second, for a slow link; 0 for one with every frame
    confidence_threshold: 0.0  # less confident pixels get class 255
    target_fps: 30.0           # diagnostics warn under this, or under the camera's own rate if that is lower
    latency_budget_ms: 100.0   # and when p95 latency is over this
    engine_timeout: 60.0       # seconds for one frame, after which the node exits

/**/cloud:
  ros__parameters:
    # rectified: false         # left out, the launch files tell it from the image topic's name
    fixed_frame: ""            # such as odom, to correct for motion between the cloud's stamp and the mask's
    max_skew: 0.05             # seconds between the two stamps
    occlusion_angle: 1.5       # degrees, a little over the gap between beams: 2.5 for a 16-beam LiDAR
    drop_classes: [""]         # such as [sky, unlabelled]
    object_range: 50.0         # metres within which objects are found
    model: ""                  # only for masks from a bag that has no label_info
    label_set: ""              # with model: the label_set under which the masks were published

/**/grid:
  ros__parameters:
    # rectified: false         # as for the cloud
    cameras: [""]              # as for the segmentation node
    frozen_check: true         # false for a simulated camera without noise
    free_classes: [road]
    max_range: 30.0            # metres
    resolution: 0.1            # metres along the side of a cell
    scan_frame: ""             # on the ground below the camera; empty for grid_ground
    model: ""                  # as for the cloud
    label_set: ""              # as for the cloud

    # The map:
    fixed_frame: ""            # such as odom; empty for no map
    class_costs: [""]          # such as [sidewalk=60, terrain=80]
    memory: 10.0               # seconds for which it keeps what has left the view
    moving_memory: 0.0         # the same for people and vehicles; 0 for a fifth of memory
    map_rate: 30.0             # the most maps a second

    # The camera's pose from TF:
    ground_frame: ""           # empty for base_footprint, or else base_link
    ground_z: 0.0              # -0.3 where that frame is 0.3 m above the ground

    # Or measured:
    camera_height: 0.0         # metres; 0 takes the pose from TF
    camera_pitch: 0.0          # degrees below the horizontal
    rotate: 0                  # as for the segmentation node
