"""The time axis.

`TimeGrid` maps rows to the distinct times of their groups. `RiskTable` holds the counts there and the product
limit, and `RiskSets` keeps only the event times. Rows need no map to be counted: `tally` makes the table by
one sort, and `TimeCounts` from sums that add up over partitions.
"""
