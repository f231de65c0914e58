# The SANet paper's settings. It starts from ImageNet weights: add start_from=FOLDER (see sanet_imagenet.yaml).
network: {name: sanet-s}
data:
  - layout: cityscapes
input_size: 2048x1024
augment: {crop: 1024x1024, scale: [0.5, 2.0], mirror: true}
loss: {ohem: true, ohem_threshold: 0.9, ohem_min_pixels: 131072, auxiliary: 0.4, boundary: 20, boundary_pixels: 1}
optimiser: {name: sgd, learning_rate: 0.01, momentum: 0.9, weight_decay: 5e-4, schedule: poly, power: 0.9}
batch_size: 12
epochs: 484
machine: {checkpoint_every: 500, validate_every: 5000}
