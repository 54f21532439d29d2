# Groups all 70,000 MNIST digits in batches, with memory linear in the rows
model:
  class_path: DSCNet
  init_args:
    n_clusters: 10
    features: gradients
data:
  class_path: UnlabeledDataModule
  init_args:
    train: mnist
