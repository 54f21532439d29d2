# Moisture, oil, protein and starch of corn, spectrometer m5 to mp5: run it beside corn.mat
model:
  class_path: RSDAdapter
data:
  class_path: SourceTargetDataModule
  init_args:
    source: corn.mat:m5spec.data,propvals.data
    target: corn.mat:mp5spec.data,propvals.data  # the same 80 samples; these labels only score
