"""The cached stages of a trial."""
