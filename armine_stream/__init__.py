"""Exact frequent itemsets and association rules from files larger than memory."""
