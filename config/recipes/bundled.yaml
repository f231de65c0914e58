# The bundled model, up to bundled_finish.yaml. --data is the folder that holds camvid/, kitti_semantic/ and clips/.
network: {name: sanet-s}
classes: camvid
data:
  - {layout: camvid, root: camvid, val: null, share: 0.59}
  # These frames are near copies of each other.
  - {layout: camvid, root: camvid, train: val, val: null, share: 0.07}
  # CamVid counts grass as tree. Left out, it would be labelled as whatever is nearest, mostly sidewalk.
  - {layout: folder, root: kitti_semantic, classes: cityscapes, map: {terrain: tree}, val: null, share: 0.32}
  - {layout: folder, root: kitti_semantic, classes: cityscapes, train: null}
  - {layout: drawn, val: null, share: 0.02}
unlabelled:
  - {source: clips/highway_960x540.mp4, frames: 25, share: 0.035}
  - {source: clips/highway_1280x720.mp4, frames: 10, share: 0.025}
teacher: {examples: 100}
input_size: 384x288
augment:
  crop: 288x192
  scale: [0.75, 1.7]
  rotation: 4
  color: 0.42
  blur: 0.15
  noise: 0.1
  compression: 0.15
  rare_crops: 0.4
  paste: 0.35
  paste_classes: [pole, sign, fence, car, pedestrian, bicyclist]
loss: {auxiliary: 0.4, overlap: 0.7, class_weights: true, stride: 2}
optimiser: {name: muon, learning_rate: 3e-3, weight_decay: 0.1, momentum: 0.95, warmup_steps: 100, hold: 0.6, power: 1}
batch_size: 12
steps: 11000
machine: {checkpoint_every: 250}
export: {half_weights: true}
