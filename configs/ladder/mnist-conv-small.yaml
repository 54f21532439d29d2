# The paper's Conv-Small Gamma model on MNIST with 100 labels
model:
  class_path: Ladder
  init_args:
    hidden:
      - {conv: 32, kernel: 5, padding: full}
      - pool
      - {conv: 64, padding: valid}
      - {conv: 64, padding: full}
      - pool
      - {conv: 128, padding: valid}
      - {conv: 10, kernel: 1}
      - mean
    input_noise: 0.3
    noise: 0.3
    denoising_weights: [1]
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
    n_labels: 100
    test: mnist:test
    batch_size: 100
