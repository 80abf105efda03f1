"""How each request is run, and what it gives."""

from catfm.actions.studio import Studio
