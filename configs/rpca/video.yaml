# A fixed camera's video or frame folder, streamed: background, foreground and masks
model:
  class_path: RPCAEncoder
  init_args:
    video: true
    fit_rows: 100
    # So few pixels fix a frame's code well, and the solver is then too cheap to need training.
    max_coordinates: 4096
    projection: exact
    steps: 0
    update_every: 9
data:
  class_path: UnlabeledDataModule
  init_args:
    reader: video
save_outputs: outputs
