"""Arrays, compiled building blocks and hashing, with no knowledge of baskets."""
