"""A metric from the fitted numbers that an index already stores."""
