"""One request for each action. Flags, forms, routes and the library all build these, and a studio runs them.

Importing this package does not load torch.
"""

from catfm.requests.base import Request
from catfm.requests.looking import Audit, Find, Group, Index, Relate, Score
from catfm.requests.making import MAKING, Compare, Decode, Interpolate, Making, Matrix, Merge, Separate
from catfm.requests.options import Options
