"""Models, each an encoder with a flow, and how they are saved and loaded."""

from catfm.model.anchors import Anchors
from catfm.model.model import LONGEST, ROWS_AT_ONCE, SHORTEST, Model, ModelConfig, Vectors

__all__ = ["Anchors", "LONGEST", "Model", "ModelConfig", "ROWS_AT_ONCE", "SHORTEST", "Vectors"]
