"""From the bytes of a text file to blocks, cells and rows."""
