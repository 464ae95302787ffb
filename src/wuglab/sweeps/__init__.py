"""A study over many models and checkpoints, one job each."""
