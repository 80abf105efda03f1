"""Encoders, which turn pictures and words into vectors."""

from catfm.encoders.encoder import Encoder
