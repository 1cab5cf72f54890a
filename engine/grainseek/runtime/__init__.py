"""What every room needs: array types, vectors for kernels, threads and progress."""
