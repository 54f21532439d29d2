# MNIST from 100 labels in minutes: convolutions, distortion, pseudo-labels and averaged weights
model:
  class_path: Ladder
  init_args:
    hidden:
      - {conv: 32, kernel: 5, stride: 2}
      - {conv: 64, stride: 2}
      - {conv: 64}
      - {conv: 128, stride: 2}
      - 128
    noise: 0
    input_noise: 0
    denoising_weights: [0.3]
    teacher_targets: true
    even_classes: true
    augment: 1
    pseudo_label_weight: 2
    pseudo_label_threshold: 0.95
    averaging: 0.02
    learning_rate: 0.004
    decay_fraction: 0.7
    steps: 7000
data:
  class_path: SemiSupervisedDataModule
  init_args:
    labeled: mnist:train
    n_labels: 100
    test: mnist:test
    batch_size: 100
    labeled_batch_size: 20
