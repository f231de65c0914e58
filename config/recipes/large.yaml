# The model for GPUs, and the teacher of lite. --data holds camvid/, camvid_32/, kitti_semantic/ and bdd/.
# The model card says how to get lite-0.2.
description: >-
  SANet-large for streets by day and night: a frozen DINOv2-base under a decoder that was trained on CamVid, 80 KITTI
  frames and the boxes of BDD100K frames. Non-commercial, as its data is. Not for safety decisions.
terms:
  - {of: KITTI, terms: CC BY-NC-SA 3.0, non_commercial: true}
  - {of: BDD100K, terms: "educational, research and not-for-profit use", non_commercial: true}
network: {name: sanet-large, pretrained: true}
classes: street
data:
  - {layout: camvid, root: camvid, val: null, share: 0.43, road_paint: true}
  # These frames are near copies of each other.
  - {layout: folder, root: camvid_32, classes: camvid-32, train: all, val: null, share: 0.1}
  - {layout: folder, root: kitti_semantic, classes: cityscapes, share: 0.45}
  - {layout: drawn, classes: street, val: null, share: 0.02, road_paint: true}
unlabelled:
  - source: bdd/train
    frames: 1300
    share: 0.45
    boxes: bdd/train.json
    box_classes: {bike: bicycle, motor: motorcycle, train: ignore}
    hints: bdd/hints
    hint_classes: [road, ego_vehicle]
    road_paint: true
teacher: null
guide: {model: lite-0.2, classes: [sky, building, pole, sidewalk, tree, fence]}
input_size: 736x416
augment:
  crop: 448x304
  scale: [0.72, 1.2]
  color: 0.25
  blur: 0.1
  noise: 0.05
  compression: 0.15
  rare_crops: 0.45
  obstacles: 0.3
  covers: 0.04
  road_light: 0.15
  night: 0.18
  distinct_crops: 3400
loss: {auxiliary: 0.3, overlap: 0.7, small_objects: 0.35, stride: 2}
optimiser:
  name: muon
  learning_rate: 3e-3
  encoder_learning_rate: 1e-3
  weight_decay: 0.1
  momentum: 0.95
  warmup_steps: 40
  hold: 0.3
  power: 1
batch_size: 8
steps: 1500
machine: {checkpoint_every: 200, validate_every: 2000}
export: {int8: false, scenes: false}
