"""Decodes CLIP ViT-L/14 vectors into pictures, with the parts of diffusers' Stable unCLIP pipeline."""

from typing import TYPE_CHECKING, Any

from unclip_decode.settings import DecodeError, Settings

if TYPE_CHECKING:
    from unclip_decode.decoder import Cancelled, UnclipDecoder

__all__ = ["Cancelled", "DecodeError", "Settings", "UnclipDecoder"]


def __getattr__(name: str) -> Any:
    # Deferred, so that reading the settings does not import torch.
    if name in ("Cancelled", "UnclipDecoder"):
        from unclip_decode import decoder

        return getattr(decoder, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
