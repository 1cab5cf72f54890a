"""The FAISS shortlist: which rows are worth an exact distance. docs/scaling.md explains it."""
