"""From a model's named outputs to files."""
