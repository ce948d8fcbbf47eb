"""Per-image statistics, and the scores derived from them."""
