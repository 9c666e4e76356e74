"""The paper's strategy: candidates are listed as prefix trees, and scan 3 counts every node."""
