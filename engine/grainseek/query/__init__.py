"""What a search is asked, and how rows become its hits."""
