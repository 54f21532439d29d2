# Embeddings and denoised inputs from no labels at all: give --data.train
model:
  class_path: Ladder
data:
  class_path: UnlabeledDataModule
