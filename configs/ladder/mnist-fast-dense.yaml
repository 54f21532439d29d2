# Permutation-invariant MNIST from 100 labels: a narrower ladder, pseudo-labels, averaged weights
model:
  class_path: Ladder
  init_args:
    hidden: [500, 250, 250]
    denoising_weights: [1000, 10, 0.1, 0.1, 0.1]
    even_classes: true
    neighbors: 0
    pseudo_label_weight: 1
    pseudo_label_threshold: 0.95
    averaging: 0.02
    learning_rate: 0.004
    decay_fraction: 0.5
    steps: 6000
data:
  class_path: SemiSupervisedDataModule
  init_args:
    labeled: mnist:train
    n_labels: 100
    test: mnist:test
    batch_size: 100
    labeled_batch_size: 30
