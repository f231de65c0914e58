# Finishes the run of bundled.yaml on wider and gentler crops, which are closer to what a camera sends.
description: >-
  SANet-S for daytime streets, trained from scratch on CamVid, 80 KITTI frames, two model-labelled motorway clips and
  a few street scenes drawn by code. Non-commercial, as its data is. A starter, not for safety decisions.
start_from: runs/bundled
network: {name: sanet-s}
classes: camvid
data:
  - {layout: camvid, root: camvid, val: null, share: 0.59}
  - {layout: camvid, root: camvid, train: val, val: null, share: 0.07}
  - {layout: folder, root: kitti_semantic, classes: cityscapes, map: {terrain: tree}, val: null, share: 0.32}
  - {layout: folder, root: kitti_semantic, classes: cityscapes, train: null}
  - {layout: drawn, val: null, share: 0.02}
input_size: 384x288
augment:
  crop: 384x216
  scale: [0.9, 1.4]
  rotation: 4
  color: 0.3
  blur: 0.15
  noise: 0.1
  compression: 0.15
  rare_crops: 0.2
  paste: 0.15
  paste_classes: [pedestrian, bicyclist]
loss: {auxiliary: 0.4, overlap: 0.7, class_weights: true, stride: 2}
optimiser: {name: muon, learning_rate: 7e-4, weight_decay: 0.1, momentum: 0.95, warmup_steps: 20, power: 1}
batch_size: 8
steps: 600
seed: 1
export: {half_weights: true}
