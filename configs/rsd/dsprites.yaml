# dSprites, color to noisy, with ResNet-18: needs the published file below --data.root, and a GPU
model:
  class_path: RSDAdapter
  init_args:
    encoder: timm:resnet18
    adapt: always
    alignment_weight: 0.012  # the paper's 0.001, for labels standardised instead of from 0 to 1
    alignment_options: {mismatch: 0.1}
    loss: squared
    noise: 0
    learning_rate: 0.002
    weight_decay: 0.001
    steps: 20000
data:
  class_path: SourceTargetDataModule
  init_args:
    source: dsprites:color
    target: dsprites:noisy
    test: dsprites:noisy/test
    batch_size: 36
