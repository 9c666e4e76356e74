"""Choosing a plan: list those that are possible, try each on a sample, and take the one that is clearly ahead."""
