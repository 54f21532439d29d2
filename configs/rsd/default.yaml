# A regressor for your own data: give --data.source, with labels, and --data.target
model:
  class_path: RSDAdapter
data:
  class_path: SourceTargetDataModule
