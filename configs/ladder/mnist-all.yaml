# The paper's permutation-invariant MNIST with all labels
model:
  class_path: Ladder
  init_args:
    hidden: [1000, 500, 250, 250, 250]
    input_noise: 0.3
    noise: 0.3
    denoising_weights: [1000, 1, 0.01, 0.01, 0.01, 0.01, 0.01]
    even_classes: true
    learning_rate: 0.002
    steps: 90000
    # The paper has none of these.
    teacher_targets: false
    augment: 0
    neighbors: 0
    pseudo_label_weight: 0
    averaging: 0
data:
  class_path: SemiSupervisedDataModule
  init_args:
    labeled: mnist:train
    n_labels: null
    test: mnist:test
    batch_size: 100
