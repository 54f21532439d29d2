# The paper's network for Extended Yale B, from random weights: give 48x42 faces as --data.train
model:
  class_path: DSCNet
  init_args:
    n_clusters: 38
    center: false
    autoencoder: conv
    widths: [10, 20, 30]
    kernels: [5, 3, 3]
    pretrain_steps: 2000
    self_expression: dense
    penalty_weight: 0.1
    finetune_steps: 50
    affinity: subspace
    keep_mass: 0.1
    subspace_dimension: 10
    affinity_power: 3.5
data:
  class_path: UnlabeledDataModule
