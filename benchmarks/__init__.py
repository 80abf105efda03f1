"""Benchmarks of speed, memory and quality. Run them with `python -m benchmarks`."""
