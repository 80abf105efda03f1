"""Decoders turn vectors into pictures: unCLIP, or our own painter and its quick preview."""
