"""Actions from pictures to pictures, and their files."""

from catfm.encoders.encoder import WIDE
from catfm.studio.studio import DEFAULTS, Studio, style_shares

__all__ = ["DEFAULTS", "Studio", "WIDE", "style_shares"]
