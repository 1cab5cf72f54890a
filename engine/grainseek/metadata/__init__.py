"""Users' fields: their values, and filters on them."""
