"""Users' fields: spreadsheets to read them from, and filters on them."""
