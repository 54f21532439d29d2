# The paper's network for COIL100, from random weights: give 32x32 objects as --data.train
model:
  class_path: DSCNet
  init_args:
    n_clusters: 100
    center: false
    length_power: 1.0
    autoencoder: conv
    widths: [50]
    kernels: [5]
    pretrain_steps: 2000
    self_expression: dense
    penalty_weight: 10.0
    coefficient_start: 1.0e-4
    finetune_steps: 120
    affinity: subspace
    keep_mass: 0.04
    subspace_dimension: 12
    affinity_power: 8.0
data:
  class_path: UnlabeledDataModule
