# Tuned on Extended Yale B with its labels: give 48x42 faces as --data.train
model:
  class_path: DSCNet
  init_args:
    n_clusters: 38
    features: gradients
    penalty_weight: 2.0
data:
  class_path: UnlabeledDataModule
