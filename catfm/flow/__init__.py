"""The velocity networks, and the solver that merges and separates with them."""

from catfm.flow.networks import separate
from catfm.flow.solver import Field, merge, solve

__all__ = ["Field", "merge", "separate", "solve"]
