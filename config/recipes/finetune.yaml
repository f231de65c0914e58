# The bundled model, retrained to your own classes. --data holds a labelling tool's export, or images/ and labels/.
start_from: bundled
# Statistics taken from one drive would spoil the model for every other scene.
freeze_batch_norm: true
input_size: 544x320
augment: {crop: 320x224, scale: [0.7, 1.5], color: 0.3, rare_crops: 0.3}
loss: {auxiliary: 0, overlap: 0.7, class_weights: true, stride: 2}
optimiser:
  name: muon
  learning_rate: 1.5e-3
  encoder_learning_rate: 4e-4
  weight_decay: 0.05
  momentum: 0.95
  warmup_steps: 50
batch_size: 8
steps: 1000
