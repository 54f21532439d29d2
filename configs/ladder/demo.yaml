# Handwritten digits from 50 labels, in under a minute and with no download
model:
  class_path: Ladder
  init_args:
    hidden: [256, 128, 64]
    steps: 2000
data:
  class_path: SemiSupervisedDataModule
  init_args:
    labeled: digits:train
    n_labels: 50
    test: digits:test
