"""Network construction, checkpoints and tensor operations."""
