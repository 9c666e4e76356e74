"""`explain`: the few combinations of items that account for an outcome. Start at `explain.py`."""
