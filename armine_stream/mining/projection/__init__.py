"""The strategy for classes with too many candidates: scan 3 files their rows, and each is then searched."""
