"""Records, and the rows, statistics and tables derived from them. No module here imports torch."""
