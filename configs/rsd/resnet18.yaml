# Sprites, color to noisy, from ResNet-18's ImageNet weights, at a size that suits two cores
model:
  class_path: RSDAdapter
  init_args:
    encoder: timm:resnet18
    encoder_options: {size: 32}
    adapt: always
    noise: 0
    weight_decay: 0.001
    steps: 100
data:
  class_path: SourceTargetDataModule
  init_args:
    source: sprites:color
    target: sprites:noisy
    test: sprites:noisy/test
    batch_size: 36
