# The paper's network for COIL20, from random weights: give 32x32 objects as --data.train
model:
  class_path: DSCNet
  init_args:
    n_clusters: 20
    center: false
    length_power: 1.0
    autoencoder: conv
    widths: [15]
    kernels: [3]
    pretrain_steps: 1000
    self_expression: dense
    penalty_weight: 10.0
    coefficient_start: 1.0e-8
    finetune_steps: 30
    affinity: subspace
    keep_mass: 0.04
    subspace_dimension: 12
    affinity_power: 8.0
    unit_diagonal: true
data:
  class_path: UnlabeledDataModule
