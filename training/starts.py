"""Loads the model from which a recipe's training goes on."""

from catfm.errors import CatfmError
from catfm.model import Model
from catfm.model.loading import load
from training.settings import Recipe


def start_of(recipe: Recipe) -> Model | None:
    """Return the model that `start` names, on the CPU, or None if the recipe trains a new network."""
    if not recipe.fine_tunes:
        return None
    try:
        model = load(recipe.start, "cpu")
    except CatfmError as error:
        raise CatfmError(f'start must be "linear", "zero" or a model. {error}') from error
    if not model.network.has_flow:
        raise CatfmError(f"{model.name} has no flow, so training cannot start from it. Name another model.")
    if recipe.encoder not in ("", model.config.encoder):
        raise CatfmError(
            f"{model.name} works on the encoder {model.config.encoder}, and the recipe names {recipe.encoder}. "
            "Remove the recipe's encoder, or start from another model."
        )
    return model
