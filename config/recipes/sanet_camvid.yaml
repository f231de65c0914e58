# The SANet paper's settings. It starts from Cityscapes weights: add start_from=FOLDER.
network: {name: sanet-s}
data:
  - layout: camvid-color
input_size: 960x720
augment: {crop: 960x720, scale: [0.5, 2.0], mirror: true}
loss: {ohem: true, ohem_threshold: 0.9, ohem_min_pixels: 131072, auxiliary: 0.4, boundary: 20, boundary_pixels: 1}
optimiser: {name: sgd, learning_rate: 0.001, momentum: 0.9, weight_decay: 5e-4, schedule: poly, power: 0.9}
batch_size: 8
epochs: 150
