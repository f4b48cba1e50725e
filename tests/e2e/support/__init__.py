"""What the end-to-end tests share with each other, the benchmarks and `make demo`."""
