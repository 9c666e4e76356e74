"""Where bytes are kept: paths, URLs, folders and pipes, for input and for output alike."""
