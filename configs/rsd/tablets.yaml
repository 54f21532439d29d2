# Assay of tablets from near-infrared spectra, instrument 1 to 2: run it beside Data_Tablet.mat
model:
  class_path: RSDAdapter
data:
  class_path: SourceTargetDataModule
  init_args:
    source: Data_Tablet.mat:Xcal1,ycal
    target: Data_Tablet.mat:Xcal2
    test: Data_Tablet.mat:Xtest2,ytest
