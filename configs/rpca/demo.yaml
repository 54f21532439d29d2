# Discs that roll through a generated clip with flickering lamps, in seconds and with no download
model:
  class_path: RPCAEncoder
data:
  class_path: UnlabeledDataModule
  init_args:
    train: rpca_demo
    batch_size: 16
