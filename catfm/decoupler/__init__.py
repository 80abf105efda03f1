"""StyleDecoupler, with its alignment and its descriptions."""

from catfm.decoupler.decoupler import PHRASES, StyleDecoupler, combine, purify
