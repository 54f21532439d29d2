# A classifier for your own photographs: a Gamma model on a pretrained ResNet-18
model:
  class_path: Ladder
  init_args:
    encoder: timm:resnet18
    encoder_options: {size: 64}
    flip: true
    augment: 0.5
    noise: 0.3
    pseudo_label_weight: 1
    pseudo_label_threshold: 0.8
    learning_rate: 0.01
    steps: 200
data:
  class_path: SemiSupervisedDataModule
  init_args:
    batch_size: 40
    labeled_batch_size: 20
