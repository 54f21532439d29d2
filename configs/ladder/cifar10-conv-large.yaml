# The paper's Conv-Large Gamma model on CIFAR-10 with 4,000 labels
model:
  class_path: Ladder
  init_args:
    hidden:
      - {conv: 96, padding: valid}
      - {conv: 96, padding: full}
      - {conv: 96, padding: full}
      - pool
      - {conv: 192, padding: valid}
      - {conv: 192, padding: full}
      - {conv: 192, padding: valid}
      - pool
      - {conv: 192, padding: valid}
      - {conv: 192, kernel: 1}
      - {conv: 10, kernel: 1}
    head: mean
    leak: 0.1
    scaling: whiten
    input_noise: 0.3
    noise: 0.3
    denoising_weights: [4]
    even_classes: true
    learning_rate: 0.002
    steps: 35000 # 70 epochs
    # The paper has none of these.
    teacher_targets: false
    augment: 0
    neighbors: 0
    pseudo_label_weight: 0
    averaging: 0
data:
  class_path: SemiSupervisedDataModule
  init_args:
    labeled: cifar10:train
    n_labels: 4000
    test: cifar10:test
    batch_size: 100
