# Tuned on ORL with its labels, and trains no encoder: give 32x32 faces as --data.train
model:
  class_path: DSCNet
  init_args:
    n_clusters: 40
    features: gradients
    feature_options: {grid: 11}
    autoencoder: none
    neighbors: 8
    penalty_weight: 3.0
data:
  class_path: UnlabeledDataModule
