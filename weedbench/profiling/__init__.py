"""Parameter counts, operation counts, memory and latency."""
