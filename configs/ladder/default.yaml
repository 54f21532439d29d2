# A classifier for your own data: give --data.labeled, and --data.unlabeled if it is separate
model:
  class_path: Ladder
data:
  class_path: SemiSupervisedDataModule
