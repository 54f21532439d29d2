# Misaligned images of one thing: a warp for each, and aligned, low-rank and outlier images
model:
  class_path: RPCAEncoder
  init_args:
    loss: alignment
    warp: affine
    adapt_dictionary: true
    steps: 200
data:
  class_path: UnlabeledDataModule
  init_args:
    batch_size: 32
save_outputs: outputs
