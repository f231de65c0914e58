# The SANet paper's pre-training. --data holds train/ and val/, each with one folder of images a class.
task: pretraining
network: {name: sanet-s}
augment: {crop: 224x224, mirror: true}
optimiser: {name: sgd, learning_rate: 0.1, momentum: 0.9, nesterov: true, weight_decay: 1e-4, schedule: step, step_share: 0.3}
batch_size: 256
epochs: 100
machine: {checkpoint_every: 2500, validate_every: 25000}
