# Learns to split songs into voice.wav and music.wav, from files with music left and voice right
model:
  class_path: RPCAEncoder
  init_args:
    nonnegative: true
    rank: 64
    fit_rows: 2000
    layers: 3
    loss: separation
    adapt_dictionary: true
    learn_matrices: true
    remix_pitch: 0.6
    steps: 2000
data:
  class_path: UnlabeledDataModule
  init_args:
    batch_size: 128
    reader: audio
    reader_options: {stems: true, window: 2048, hop: 512, power: 0.5}
