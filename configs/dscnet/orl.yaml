# The paper's network for ORL, from random weights: give 32x32 faces as --data.train
model:
  class_path: DSCNet
  init_args:
    n_clusters: 40
    center: true
    length_power: 1.0
    autoencoder: conv
    widths: [3, 3, 5]
    kernels: [3, 3, 3]
    pretrain_steps: 2500
    pretrain_rate: 0.01
    self_expression: dense
    penalty_weight: 0.1
    finetune_steps: 30
    affinity: subspace
    keep_mass: 0.2
    subspace_dimension: 3
    affinity_power: 1.0
data:
  class_path: UnlabeledDataModule
  init_args:
    batch_size: 32
