"""Getting images into an index."""
