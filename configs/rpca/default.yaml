# Your own table, spectra, images or video: rank, weights and thresholds come from the data
model:
  class_path: RPCAEncoder
data:
  class_path: UnlabeledDataModule
  init_args:
    batch_size: 16
