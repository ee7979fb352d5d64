"""Score a folder of predictions: `cases` scores each, `summary` sums them up, and `report` writes them."""
