# The bundled model. --data holds camvid/, camvid_32/, kitti_semantic/ and bdd/.
# The model card says how to get lite-start.
description: >-
  SANet-lite for streets by day and night, trained on CamVid, 80 KITTI frames, 3,142 model-labelled BDD100K frames and
  street scenes and obstacles drawn by code. Non-commercial, as its data is. A starter, not for safety decisions.
terms:
  - {of: KITTI, terms: CC BY-NC-SA 3.0, non_commercial: true}
  - {of: BDD100K, terms: "educational, research and not-for-profit use", non_commercial: true}
start_from: lite-start
network: {options: {decoder: add}}
classes: street
data:
  - {layout: camvid, root: camvid, val: null, share: 0.6, road_paint: true}
  # These frames are near copies of each other.
  - {layout: folder, root: camvid_32, classes: camvid-32, train: all, val: null, share: 0.1}
  - {layout: folder, root: kitti_semantic, classes: cityscapes, share: 0.28}
  - {layout: drawn, classes: street, val: null, share: 0.02, road_paint: true}
unlabelled:
  - source: bdd/train
    frames: 1600
    share: 0.56
    boxes: bdd/train.json
    box_classes: {bike: bicycle, motor: motorcycle, train: ignore}
teacher: {model: large, input_size: 640x352}
input_size: 576x320
augment:
  crop: 384x256
  scale: [0.75, 1.5]
  color: 0.35
  blur: 0.1
  noise: 0.05
  compression: 0.1
  rare_crops: 0.4
  paste: 0.05
  paste_classes: [pole, sign, pedestrian, bicyclist]
  obstacles: 0.3
  covers: 0.05
  road_light: 0.12
  night: 0.06
loss:
  auxiliary: 0
  overlap: 0.7
  small_objects: 0.55
  class_weights: {sign: 1.5, fence: 1.5, car: 2, pedestrian: 2, bicyclist: 1.7, obstacle: 2}
  stride: 2
optimiser:
  name: muon
  learning_rate: 2e-3
  encoder_learning_rate: 9e-4
  weight_decay: 0.05
  momentum: 0.95
  warmup_steps: 100
  hold: 0.25
  power: 1
batch_size: 12
steps: 9000
machine: {checkpoint_every: 500, validate_every: 2000}
# A missed person costs more than a false one.
export: {half_weights: true, class_bias: {pedestrian: 0.5, bicyclist: 0.5}}
