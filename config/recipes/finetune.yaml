# The bundled model, retrained to your own classes. --data holds images/, labels/ and classes.yaml.
network: {name: sanet-s}
start_from: bundled
data:
  - layout: folder
input_size: 384x288
augment: {crop: 288x192, scale: [0.8, 1.7], color: 0.3, rare_crops: 0.3}
loss: {auxiliary: 0.4, class_weights: true, stride: 2}
optimiser: {name: muon, learning_rate: 1e-3, weight_decay: 0.05, momentum: 0.95, warmup_steps: 50}
batch_size: 8
steps: 1000
