# Learns to split songs into voice.wav and music.wav, from files with music left and voice right
model:
  class_path: RPCAEncoder
  init_args:
    nonnegative: true
    rank: 128
    fit_rows: 2000
    layers: 5
    loss: separation
    adapt_dictionary: true
    learn_matrices: true
    remix_pitch: 0.35
    learning_rate: 0.1
    steps: 4000
data:
  class_path: UnlabeledDataModule
  init_args:
    batch_size: 128
    reader: audio
    reader_options: {stems: true}
