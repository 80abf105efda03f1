"""Models, each an encoder with a flow, and how they are saved and loaded."""

from catfm.model.model import Model
