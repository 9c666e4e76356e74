"""AR-mine: three scans from chunks of baskets to a store of frequent itemsets."""
