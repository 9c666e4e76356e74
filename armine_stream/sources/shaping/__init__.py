"""From rows to baskets: derived columns, conditions, layouts, and the regrouping of long tables."""
