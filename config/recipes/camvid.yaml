# SANet-S on CamVid at 480x360, from scratch, in under two hours of one core. --data is the CamVid folder.
network: {name: sanet-s}
data:
  - layout: camvid
input_size: 480x360
# Large crops, so that APPPM's pools see in training what they will see later.
augment:
  crop: 352x256
  scale: [0.75, 1.5]
  color: 0.4
  rare_crops: 0.4
  paste: 0.3
  paste_classes: [pedestrian, bicyclist, sign]
loss: {auxiliary: 0.4, overlap: 0.7, class_weights: true, stride: 2}
optimiser: {name: muon, learning_rate: 4e-3, weight_decay: 0.1, momentum: 0.95, warmup_steps: 50, hold: 0.4, power: 1}
batch_size: 5
steps: 4800
machine: {validate_every: 2000}
