# The EDPNet paper's settings (c9) for PASCAL VOC 2012.
network:
  name: edpnet
  pretrained: true
  options: {backbone: xception, output_stride: 16, bins: [1, 2, 3, 6], pooling: adaptive, decoder: true}
data:
  - {layout: voc, train: train_aug}
input_size: 473x473
augment: {crop: 473x473, scale: [0.5, 2.0], mirror: true, rotation: 10, blur: 0.5}
loss: {auxiliary: 0.5}
optimiser: {name: sgd, learning_rate: 0.001, momentum: 0.9, weight_decay: 1e-4, schedule: poly, power: 0.9}
batch_size: 4
epochs: 500
machine: {checkpoint_every: 1000, validate_every: 5000}
