# The bundled model. --data is the folder that holds camvid/, kitti_semantic/ and bdd/.
description: >-
  SANet-lite for streets by day and night, trained on CamVid, 80 KITTI frames, 2,600 model-labelled BDD100K frames and
  a few street scenes drawn by code. Non-commercial, as its data is. A starter, not for safety decisions.
network: {name: sanet-lite, pretrained: true}
classes: camvid
data:
  - {layout: camvid, root: camvid, val: null, share: 0.6}
  # These frames are near copies of each other.
  - {layout: camvid, root: camvid, train: val, val: null, share: 0.07}
  # CamVid counts grass as tree. Left out, it would be labelled as whatever is nearest, mostly sidewalk.
  - {layout: folder, root: kitti_semantic, classes: cityscapes, map: {terrain: tree}, val: null, share: 0.31}
  - {layout: folder, root: kitti_semantic, classes: cityscapes, train: null}
  - {layout: drawn, val: null, share: 0.02}
unlabelled:
  - source: bdd/train
    frames: 2600
    share: 0.5
    boxes: bdd/train.json
    box_classes: {person: pedestrian, rider: bicyclist, bike: bicyclist, motor: bicyclist, bus: car, truck: car}
    box_fill: {car: 0.62, bus: 0.65, truck: 0.65, person: 0.38, bike: 0.25}
teacher:
  backbone: vit_base_patch14_dinov2.lvd142m
  patches: 1100
  examples: 360
  steps: 900
  second_round: 650
  confidence: 0.5
input_size: 544x320
augment:
  crop: 320x224
  scale: [0.7, 1.5]
  color: 0.35
  blur: 0.1
  noise: 0.05
  compression: 0.1
  rare_crops: 0.35
  paste: 0.05
  paste_classes: [pole, sign, pedestrian, bicyclist]
loss:
  auxiliary: 0
  overlap: 0.7
  small_objects: 0.55
  class_weights: {sign: 1.5, fence: 1.5, car: 2, pedestrian: 2, bicyclist: 1.7}
  stride: 2
optimiser:
  name: muon
  learning_rate: 3e-3
  encoder_learning_rate: 1.3e-3
  weight_decay: 0.05
  momentum: 0.95
  warmup_steps: 100
  hold: 0.3
  power: 1
batch_size: 16
steps: 15000
machine: {checkpoint_every: 250, validate_every: 2000}
export: {half_weights: true}
