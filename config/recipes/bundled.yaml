# Reproduces the bundled model. --data is the folder that holds camvid/ and kitti_semantic/.
description: >-
  SANet-S for daytime streets, trained from scratch on CamVid, 80 KITTI frames and a few street scenes drawn by code.
  Non-commercial, as its data is. A starter, not for safety decisions.
network: {name: sanet-s}
classes: camvid
data:
  - {layout: camvid, root: camvid, share: 0.73}
  - {layout: folder, root: kitti_semantic, classes: cityscapes, share: 0.25}
  - {layout: drawn, val: null, share: 0.02}
input_size: 384x288
augment:
  crop: 288x192
  scale: [0.8, 1.7]
  rotation: 3
  color: 0.35
  blur: 0.15
  noise: 0.1
  compression: 0.15
  rare_crops: 0.35
  paste: 0.25
  paste_classes: [pole, sign, pedestrian, bicyclist]
loss: {auxiliary: 0.4, class_weights: true, stride: 2}
optimiser: {name: muon, learning_rate: 4e-3, weight_decay: 0.05, momentum: 0.95, warmup_steps: 100}
batch_size: 8
steps: 5000
machine: {checkpoint_every: 100}
export: {half_weights: true}
