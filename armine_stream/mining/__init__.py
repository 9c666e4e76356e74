"""AR-mine, from chunks of baskets to a store of itemsets. Start at `armine.py`."""
