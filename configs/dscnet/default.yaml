# Clusters for your own data: give --data.train, and --model.n_clusters if you know it
model:
  class_path: DSCNet
data:
  class_path: UnlabeledDataModule
