"""Read and write CSV and Excel tables."""
