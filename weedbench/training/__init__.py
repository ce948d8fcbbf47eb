"""The one training loop, and what a model may vary in it."""
