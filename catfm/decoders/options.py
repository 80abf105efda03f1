"""Options say how a vector is computed and turned into a picture."""

from dataclasses import dataclass

from catfm.errors import CatfmError, number, whole_number
from catfm.limits import MAX_FLOW_STEPS, MAX_PREVIEW_SIZE, MAX_VARIATIONS, MIN_SIZE, STROKE_SIZES
from unclip_decode.settings import MAX_SIZE, DecodeError, Settings

DECODERS = ("auto", "preview", "unclip", "painter", "none")
_DECODER_NAMES = {"preview": "the preview", "painter": "the painter", "unclip": "unCLIP"}


@dataclass(frozen=True)
class Options:
    """Options hold the settings of the flow and of the decoders. They are checked when they are made.

    `size` is the picture's long side. It defaults to 768 for unCLIP, and to 512 for the other decoders.

    Only unCLIP uses the fields from `steps` to `full_precision`, which default to the paper's values. With
    `keep_layout`, it starts from the content picture, noised by `layout_strength`. With `full_precision`, a GPU
    computes in float32.

    Only the preview and the painter use `keep_colours` and `stroke_size`. The decoder `none` paints nothing, for those
    who want only the vector.
    """

    seed: int = Settings.seed
    flow_steps: int = 1
    size: int | None = None
    variations: int = 1
    decoder: str = "auto"
    steps: int = Settings.steps
    guidance: float = Settings.guidance
    noise_level: int = Settings.noise_level
    prompt: str = Settings.prompt
    sampler: str = Settings.sampler
    keep_layout: bool = False
    layout_strength: float = Settings.strength
    full_precision: bool = False
    keep_colours: bool = False
    stroke_size: float = 1.0

    def __post_init__(self) -> None:
        if self.decoder not in DECODERS:
            raise CatfmError(f"decoder must be auto, painter, preview, unclip or none, not {self.decoder!r}.")
        checked = self.unclip_settings(MIN_SIZE)
        number("stroke size", self.stroke_size, *STROKE_SIZES)
        whole = {
            "seed": checked.seed,
            "steps": checked.steps,
            "noise_level": checked.noise_level,
            "flow_steps": whole_number("flow steps", self.flow_steps, 1, MAX_FLOW_STEPS),
            "variations": whole_number("variations", self.variations, 1, MAX_VARIATIONS),
        }
        if self.size is not None:
            whole["size"] = whole_number("size", self.size, MIN_SIZE, MAX_PREVIEW_SIZE)
        for name, value in whole.items():
            object.__setattr__(self, name, value)

    @property
    def seeds(self) -> list[int]:
        """Return the seed of each variation."""
        return [(self.seed + offset) % 2**32 for offset in range(self.variations)]

    @property
    def unclip_size(self) -> int:
        """Return the long side for unCLIP, whose limit is lower than that of the other decoders."""
        return whole_number("With unCLIP, size", self.size or Settings.size, MIN_SIZE, MAX_SIZE)

    def unclip_settings(self, size: int | tuple[int, int]) -> Settings:
        """Return these options as unCLIP's own settings, for a picture of `size`."""
        try:
            return Settings(
                seed=self.seed,
                steps=self.steps,
                guidance=self.guidance,
                size=size,
                noise_level=self.noise_level,
                prompt=self.prompt,
                sampler=self.sampler,
                strength=self.layout_strength,
                full_precision=self.full_precision,
            )
        except DecodeError as error:
            raise CatfmError(str(error)) from error
