"""Complex numbers: their parts, and the table of how operators work on them."""
