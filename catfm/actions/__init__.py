"""Actions from pictures to pictures, and their files."""

from catfm.actions.studio import DEFAULTS, Studio, style_shares
from catfm.encoders.encoder import WIDE

__all__ = ["DEFAULTS", "Studio", "WIDE", "style_shares"]
