"""The velocity networks, and merging and separating by them."""

from catfm.flow.networks import separate
from catfm.flow.solver import Field, merge, solve

__all__ = ["Field", "merge", "separate", "solve"]
