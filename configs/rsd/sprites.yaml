# Size and position of lrframe's own sprites: one setting for any pair of color, noisy and scream
model:
  class_path: RSDAdapter
  init_args:
    encoder_options: {widths: [16, 32, 32], hidden: [128], contrast: true}
    adapt: always
    alignment_weight: 0.003
    noise: 0
    jitter: 1
    learning_rate: 0.005
    weight_decay: 0.1
    steps: 1200
data:
  class_path: SourceTargetDataModule
  init_args:
    source: sprites:color
    target: sprites:scream
    test: sprites:scream/test
    batch_size: 36
