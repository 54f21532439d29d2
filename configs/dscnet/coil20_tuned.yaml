# Tuned on COIL20 with its labels: give 32x32 objects as --data.train
model:
  class_path: DSCNet
  init_args:
    n_clusters: 20
    features: gradients
    neighbors: 4
    penalty_weight: 2.0
data:
  class_path: UnlabeledDataModule
