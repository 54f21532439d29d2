# Size and position of sprites, learnt on black and served on noise, with no download
model:
  class_path: RSDAdapter
  init_args:
    steps: 1000
data:
  class_path: SourceTargetDataModule
  init_args:
    source: sprites:color
    target: sprites:noisy
    test: sprites:noisy/test
    batch_size: 36
