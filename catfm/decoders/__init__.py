"""Decoders turn vectors into pictures. There are three: the preview, the painter and unCLIP."""
