# A short run of SANet-large on the small DINOv2, for comparing its parts through network.options.
# --data is the CamVid folder.
network: {name: sanet-large, pretrained: true, options: {encoder: vit_small_patch14_dinov2.lvd142m}}
data:
  - layout: camvid
input_size: 640x480
augment: {crop: 448x304, scale: [0.72, 1.2], color: 0.25, rare_crops: 0.45, distinct_crops: 480}
loss: {auxiliary: 0.3, overlap: 0.7, small_objects: 0.35, stride: 2}
optimiser:
  name: muon
  learning_rate: 3e-3
  encoder_learning_rate: 1e-3
  weight_decay: 0.1
  momentum: 0.95
  warmup_steps: 20
  hold: 0.3
  power: 1
batch_size: 6
steps: 240
export: {int8: false, scenes: false}
