"""What the benchmarks run, which the tests use too."""
