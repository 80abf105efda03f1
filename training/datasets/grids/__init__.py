"""Makes grids of contents x styles to train on, from words or from photos."""
