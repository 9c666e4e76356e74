"""--by: the rows of many groups from few runs. Consecutive groups make a batch, in which each has items of its own.

An itemset then never crosses groups, so one run of the pipeline serves the whole batch. See `Grouping`.
"""
