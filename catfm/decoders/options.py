"""Options say how a vector is computed and turned into a picture."""

from dataclasses import dataclass, replace

from catfm.errors import CatfmError, number, whole_number
from catfm.limits import MAX_FLOW_STEPS, MAX_PREVIEW_SIZE, MAX_VARIATIONS, MIN_SIZE, STROKE_SIZES
from unclip_decode.settings import MAX_SIZE, DecodeError, Settings

DECODERS = ("auto", "preview", "unclip", "painter", "none")
DECODER_NAMES = {"preview": "the preview", "painter": "the painter", "unclip": "unCLIP"}
# The options that only some decoders can honour. The painter and the preview always keep the layout.
FOR_UNCLIP = ("steps", "guidance", "noise_level", "prompt", "sampler", "layout_strength", "full_precision")
FOR_PAINTER = ("keep_colours", "stroke_size", "colours_only")
_UNUSED = {
    "unclip": FOR_PAINTER,
    "painter": FOR_UNCLIP,
    "preview": FOR_UNCLIP,
    "none": ("size", "variations", "keep_layout", *FOR_UNCLIP, *FOR_PAINTER),
}


@dataclass(frozen=True)
class Options:
    """Options hold the settings of the flow and of the decoders. They are checked when they are made.

    `size` is the picture's long side. It defaults to 768 for unCLIP, and to 512 for the other decoders.

    Only unCLIP uses the fields from `steps` to `full_precision`, which default to the paper's values. With
    `keep_layout`, it starts from the content picture, noised by `layout_strength`. With `full_precision`, a GPU
    computes in float32.

    Only the preview and the painter use the fields from `keep_colours` on. The decoder `none` paints nothing, for those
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
    colours_only: bool = False

    def __post_init__(self) -> None:
        if self.decoder not in DECODERS:
            raise CatfmError(f"decoder must be auto, painter, preview, unclip or none, not {self.decoder!r}.")
        checked = self.unclip_settings(MIN_SIZE)
        number("stroke size", self.stroke_size, *STROKE_SIZES)
        if self.colours_only and (self.keep_colours or self.stroke_size != 1):
            raise CatfmError(
                "colours_only changes the colours and makes no strokes. Leave out keep_colours and stroke_size."
            )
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

    def asked(self, names: tuple[str, ...]) -> list[str]:
        """Return those of the named options that differ from their defaults. A default asks for nothing."""
        return [name for name in names if getattr(self, name) != getattr(Options, name)]

    def as_used_by(self, decoder: str) -> "Options":
        """Return these options with the defaults in place of those that a decoder has no use for."""
        return replace(self, **{name: getattr(Options, name) for name in _UNUSED.get(decoder, ())})

    def choose_decoder(self, has_unclip: bool, prefers_unclip: bool, masked: bool = False) -> str:
        """Return the decoder that can honour these options and a mask, or raise an error that says why none can.

        `auto` is the one that they need. If either will do, it is unCLIP only where that is preferred, as on a GPU.
        """
        decoder = self.decoder
        if decoder == "auto":
            suits_unclip = not (masked or self.asked(FOR_PAINTER) or (self.size or 0) > MAX_SIZE)
            wanted = self.asked(FOR_UNCLIP) or (prefers_unclip and suits_unclip)
            decoder = "unclip" if has_unclip and wanted else "painter"
        if decoder == "unclip" and not has_unclip:
            raise CatfmError("unCLIP reads only CLIP vectors, and this model has others. Use the clip model.")
        if unused := self.asked(_UNUSED[decoder]) + ["a mask"] * (masked and decoder == "none"):
            raise CatfmError(_refusal(decoder, unused[0], has_unclip))
        if decoder == "unclip" and self.asked(("layout_strength",)) and not (self.keep_layout or masked):
            raise CatfmError("layout_strength applies only with keep_layout. Set that too, or leave it out.")
        return decoder

    def check_single(self, action: str) -> None:
        """Refuse variations for an action that makes one picture of each vector."""
        if self.variations > 1:
            raise CatfmError(
                f"variations are for one merge or separation, not {action}. Choose a picture by its seed."
            )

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


def _refusal(decoder: str, option: str, has_unclip: bool) -> str:
    if decoder == "none":
        return f"The decoder none paints nothing, so it cannot use {option}. Leave that out, or choose a decoder."
    if decoder == "unclip":
        return f"unCLIP cannot use {option}, which is for the painter. Leave out that, or unCLIP and its settings."
    way = "choose unCLIP" if has_unclip else "use the clip model"
    return f"Only unCLIP can use {option}, and {DECODER_NAMES[decoder]} cannot. Leave it out, or {way}."
