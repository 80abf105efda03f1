"""Turns pictures and words into labelled vectors, and draws training batches from them."""
