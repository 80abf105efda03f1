"""Rebuilds the bundled assets, except the models and the alignment. Run `python -m training.assets`."""
