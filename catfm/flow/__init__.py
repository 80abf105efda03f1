"""The velocity networks, and the solver that merges and separates with them."""

from catfm.flow.protocol import Network
from catfm.flow.solver import Field, merge, separate, solve
