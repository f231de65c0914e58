# A short run of SANet-S on CamVid, for comparing its parts through network.options. --data is the CamVid folder.
network: {name: sanet-s}
data:
  - layout: camvid
input_size: 480x360
# Nearly whole frames, so that APPPM's pools see in training what they will see later.
augment: {crop: 384x288, scale: [0.8, 1.5], color: 0.3, rare_crops: 0.4}
loss: {auxiliary: 0.4, overlap: 0.7, class_weights: true, stride: 2}
optimiser: {name: muon, learning_rate: 4e-3, weight_decay: 0.1, momentum: 0.95, warmup_steps: 50, hold: 0.4, power: 1}
batch_size: 5
steps: 600
export: {int8: false, scenes: false}
