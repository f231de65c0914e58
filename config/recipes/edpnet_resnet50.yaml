# EDPNet on ResNet-50's ImageNet weights, on CamVid at 480x360, in under two hours of one core.
# --data is the CamVid folder.
network: {name: edpnet, pretrained: true, options: {backbone: resnet50}}
data:
  - layout: camvid
input_size: 480x360
augment:
  crop: 256x256
  scale: [0.75, 1.4]
  color: 0.3
  rare_crops: 0.5
  paste: 0.3
  paste_classes: [pedestrian, bicyclist, sign]
loss: {auxiliary: 0.5, overlap: 0.7, class_weights: true, stride: 2}
# Muon's step would add half as much again on layers this wide.
optimiser: {name: adamw, learning_rate: 1e-3, encoder_learning_rate: 5e-4, warmup_steps: 40, hold: 0.3, power: 1}
batch_size: 4
steps: 1300
machine: {validate_every: 2000}
