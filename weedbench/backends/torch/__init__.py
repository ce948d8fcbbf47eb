"""Rewrites that speed up stock PyTorch networks without changing their outputs."""
