"""Data, losses, the trainer and its command line."""

import catfm  # noqa: F401  Importing it keeps the import paths of earlier releases working.
