# The bundled model. --data holds camvid/, camvid_32/, kitti_semantic/ and bdd/.
# The model card says how to get lite-0.3.
description: >-
  SANet-lite for streets by day and night, trained on CamVid, 80 KITTI frames, 3,142 model-labelled BDD100K frames and
  street scenes and obstacles drawn by code. Non-commercial, as its data is. A starter, not for safety decisions.
terms:
  - {of: CamVid, terms: non-commercial, non_commercial: true}
  - {of: KITTI, terms: CC BY-NC-SA 3.0, non_commercial: true}
  - {of: BDD100K, terms: "educational, research and not-for-profit use", non_commercial: true}
start_from: lite-0.3
# The layers at the highest resolutions are the slowest to train, and have little left to learn.
freeze_layers: [encoder.conv_stem, encoder.bn1, encoder.blocks.0]
keep_of_start: 0.35
classes: street
data:
  # These frames are near copies of each other.
  - {layout: folder, root: camvid_32, classes: camvid-32, train: all, val: null, share: 0.21}
  - {layout: folder, root: kitti_semantic, classes: cityscapes, share: 0.74}
  - {layout: drawn, classes: street, val: null, share: 0.05, road_paint: true}
unlabelled:
  - source: bdd/train
    frames: 3142
    share: 0.58
    boxes: bdd/train.json
    box_classes: {bike: bicycle, motor: motorcycle, train: ignore}
  # With CamVid's masks as hints, the teacher splits their classes: rider from bike, bus from car, light from sign.
  - source: camvid/train
    frames: 367
    share: 0.25
    hints: camvid/trainannot
    hint_classes: [sky, building, pole, road, sidewalk, tree, sign, fence, car, pedestrian, bicyclist, ignore]
    road_paint: true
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
  learning_rate: 1.4e-3
  encoder_learning_rate: 7e-4
  weight_decay: 0.05
  momentum: 0.95
  warmup_steps: 100
  hold: 0.15
  power: 1
batch_size: 16
steps: 5500
seed: 1
machine: {checkpoint_every: 500, validate_every: 2000}
export:
  half_weights: true
  class_bias:
    # A missed person or obstacle costs more than a false one.
    pedestrian: 0.65
    bicyclist: 0.5
    bicycle: 0
    motorcycle: 0
    car: 0.15
    obstacle: 0.35
    road: -0.15
    # Training leaves thin classes too wide, and rare ones too small.
    pole: -0.3
    sign: -0.5
    fence: 0.3
    wall: 0.7
    truck: 0.5
