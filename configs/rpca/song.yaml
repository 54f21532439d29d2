# Splits one song into voice.wav and music.wav by what repeats in it, with no training data
model:
  class_path: RPCAEncoder
  init_args:
    nonnegative: true
    rank: 10
    mask_threshold: 0  # all that the music leaves is voice, not only its peaks
    projection: exact
    steps: 0
data:
  class_path: UnlabeledDataModule
  init_args:
    batch_size: 128
    reader: audio
    reader_options: {window: 2048, hop: 512, power: 0.5}
save_outputs: outputs
