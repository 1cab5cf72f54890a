"""Questions about a whole collection, and measurements of an index."""
