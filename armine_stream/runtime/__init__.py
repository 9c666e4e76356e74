"""Memory, disk and workers: where tasks run and where their tables go."""
