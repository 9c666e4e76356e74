"""Results on disk, and the formats that they are written in."""
