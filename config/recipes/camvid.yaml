# SANet-S on CamVid at 480x360, from scratch, in a run that a CPU can manage. --data is the CamVid folder.
network: {name: sanet-s}
data:
  - layout: camvid
input_size: 480x360
augment: {crop: 256x256, scale: [0.75, 1.5], color: 0.3}
loss: {auxiliary: 0.4, class_weights: true, stride: 2}
optimiser: {name: muon, learning_rate: 4e-3, weight_decay: 0.05, momentum: 0.95, warmup_steps: 50}
batch_size: 8
steps: 3000
