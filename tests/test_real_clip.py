"""CLIP ViT-L/14 with its real weights, and the bundled models on it."""

import torch


def test_cutting_text_batches_changes_no_vector(real_clip):
    texts = [
        "woodcut of a lighthouse at dusk, seen from the sea",
        "fox",
        "word " * 200,
        "naïve art!",
        "a cat",
    ]
    towers = real_clip.load()
    with torch.no_grad():
        padded = towers.picture_tower.__self__.encode_text(towers.tokens(texts))
    assert torch.allclose(real_clip.embed_text(texts), padded, atol=1e-4)
    assert torch.allclose(real_clip.embed_text(texts[:2]), padded[:2], atol=1e-4)
