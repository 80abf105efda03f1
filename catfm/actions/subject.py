"""Finds a picture's subject, for the masks `subject` and `background`.

A linear probe scores each of DINOv2's patches as subject or ground. GrabCut then moves the coarse outline onto the
picture's own edges.
"""

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image, ImageFilter
from torch import Tensor
from torch.nn.functional import normalize, pad

from catfm.devices import exclusive
from catfm.encoders import Encoder
from catfm.pictures.reading import fit_size
from catfm.storage.formats import read_tensors
from catfm.storage.locations import ASSETS

PROBE = ASSETS / "subject-dinov2.safetensors"
PATCH, SEEN_SIDE, CUT_SIDE = 14, 448, 640
CUT_PATCH = PATCH * CUT_SIDE / SEEN_SIDE
# The probe gives the ground -1 and the subject 1. A picture whose scores span less than this has no subject.
LEAST_CONTRAST = 0.7
# The subject starts at this share of the way from the lowest scores to the highest.
THRESHOLD = 0.5
SMALLEST, LARGEST = 0.003, 0.95
# In 8-bit levels: a colour within `SAME` of a plain ground is that ground, and one beyond `MARK` is a mark on it.
SAME, MARK = 5, 60


def find_subject(picture: Image.Image, dino: Encoder) -> Image.Image | None:
    """Return a mask that is white on the subject, or None if nothing stands out from a ground."""
    size = fit_size(picture.size, SEEN_SIDE, PATCH, 4 * PATCH)
    patches = tokens(picture.resize(size), dino)[1:]
    probe = read_tensors(PROBE, "vectors", "dinov2")[0]["probe"]
    scores = smoothed(pad(patches, (0, 1), value=1) @ probe, patches)
    grid = cv2.medianBlur(scores.view(size[1] // PATCH, -1).numpy(), 3)
    low, high = np.quantile(grid, [0.05, 0.995])
    least = low + THRESHOLD * (high - low) if high - low > LEAST_CONTRAST else np.inf
    pixels = np.asarray(picture.resize(fit_size(picture.size, CUT_SIDE, least=4 * PATCH)))
    rough = cv2.resize(grid, pixels.shape[1::-1], interpolation=cv2.INTER_CUBIC) > least
    rim = np.pad(np.zeros(np.subtract(rough.shape, 8), bool), 4, constant_values=True)
    apart = _apart(pixels, rim)
    # On a blank page, every mark belongs to the subject, down to the dots of a logo's letters.
    is_blank = (apart[rim] <= SAME).mean() > 0.95
    mask = _cut(pixels, rough | (is_blank & (apart > MARK)))
    if not is_blank:
        mask = ~_without_specks(~_without_specks(mask, 0.05), 0.003)
    if not SMALLEST < mask.mean() < LARGEST:
        return None
    return Image.fromarray(mask * np.uint8(255)).filter(ImageFilter.GaussianBlur(0.7))


@torch.no_grad()
def tokens(picture: Image.Image, dino: Encoder) -> Tensor:
    """Return DINOv2's unit vectors (1 + n, d) for the whole picture, and then for its patches row by row."""
    black, white = (end[:, :1, :1] for end in dino.black_and_white)
    pixels = torch.lerp(black, white, torch.from_numpy(np.array(picture)).permute(2, 0, 1) / 255)
    with exclusive(dino.device):
        output = dino.load().picture_module.network(pixels[None].to(dino.device))  # type: ignore[union-attr, operator]
    return normalize(output.last_hidden_state[0].float().cpu())


def smoothed(scores: Tensor, patches: Tensor) -> Tensor:
    """Average the scores (n,) over patches (n, d) that look alike, so that the parts of one thing agree."""
    alike = (patches @ patches.T / 0.1).softmax(dim=1)
    return alike @ (alike @ scores)


def _cut(pixels: NDArray[np.uint8], rough: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Move a rough outline by up to a patch, to where the colours change."""
    from scipy.ndimage import binary_propagation
    from scipy.ndimage import distance_transform_edt as distance

    if rough.all() or not rough.any():
        return rough
    depth = (distance(rough) - distance(~rough)) / CUT_PATCH
    kinds = [cv2.GC_BGD, cv2.GC_PR_BGD, cv2.GC_PR_FGD, cv2.GC_FGD]
    labels = np.array(kinds, np.uint8)[np.digitize(depth, [-0.8, 0.25, 1.2])]
    ground = labels == cv2.GC_BGD
    if not ground.any() or depth.max() <= 0.25:
        return rough
    plain = _apart(pixels, ground) <= SAME
    if plain[ground].mean() > 0.6:  # On a plain ground, as a product or a logo has, the colour alone decides.
        labels[~plain & (depth > -1.5) & (labels != cv2.GC_FGD)] = cv2.GC_PR_FGD
        labels[plain] = cv2.GC_PR_BGD
        labels[binary_propagation(plain & ground, mask=plain)] = cv2.GC_BGD
    if not (labels % 2).any():
        return np.zeros_like(rough)
    cv2.setRNGSeed(0)
    cv2.grabCut(pixels, labels, (0, 0, 0, 0), np.zeros((1, 65)), np.zeros((1, 65)), 3, cv2.GC_INIT_WITH_MASK)
    return labels % 2 == 1


def _apart(pixels: NDArray[np.uint8], where: NDArray[np.bool_]) -> NDArray[np.float64]:
    """Return how far each pixel is from the usual colour of the part `where`."""
    return np.abs(pixels - np.median(pixels[where], axis=0)).max(axis=2)


def _without_specks(mask: NDArray[np.bool_], least: float) -> NDArray[np.bool_]:
    """Drop the parts whose area is under the share `least` of the largest one's."""
    _, parts, stats, _ = cv2.connectedComponentsWithStats(mask.astype(np.uint8))
    areas = stats[:, cv2.CC_STAT_AREA]
    return mask & (areas >= least * areas[1:].max(initial=0))[parts.astype(int)]
