"""Data, losses, the trainer and its command line."""

import catfm  # noqa: F401  It serves the import paths of earlier releases.
