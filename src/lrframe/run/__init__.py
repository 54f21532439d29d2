"""A training run: its folder, checkpoints, logs and progress."""
