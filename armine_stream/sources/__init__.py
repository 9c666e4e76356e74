"""From files and Python objects to chunks of baskets. Nothing later knows a file format."""
