# Groups 1,347 handwritten digits and places 450 new ones, in seconds and with no download
model:
  class_path: DSCNet
  init_args:
    n_clusters: 10
data:
  class_path: UnlabeledDataModule
  init_args:
    train: digits:train
    test: digits:test
