"""Data, losses, the trainer and its command line."""
