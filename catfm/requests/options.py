"""Options say how a vector is computed and turned into a picture."""

from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from catfm.errors import CatfmError, whole_number
from catfm.limits import MAX_FLOW_STEPS, MAX_PREVIEW_SIZE, MAX_VARIATIONS, MIN_SIZE
from catfm.settings import About, Settings
from unclip_decode import settings as unclip

DECODERS = {
    "auto": "Automatic",
    "painter": "Painter",
    "preview": "Preview (fast)",
    "unclip": "unCLIP",
    "none": "None",
}
DECODER_NAMES = {"preview": "the preview", "painter": "the painter", "unclip": "unCLIP"}
# The options of these two groups can be honoured only by that decoder. The preview counts as the painter.
PAINTER, UNCLIP = "The painter", "unCLIP"
SAMPLERS = {"ddim": "Usual (DDIM)", "dpm++": "Good at 20 steps (DPM++)"}


class Options(Settings):
    """The settings of the flow and of the decoders, which every action that paints takes.

    Each field becomes a flag, a control on the page, an argument of the routes and a part of a result's record. The
    routes take them by position, so a new one goes last.
    """

    seed: Annotated[int, About("The same seed gives the same picture.", "Seed", (0, unclip.MAX_SEED))] = (
        unclip.Settings.seed
    )
    flow_steps: Annotated[int, About("Euler steps of the flow.", "Merge precision", (1, MAX_FLOW_STEPS))] = 1
    size: Annotated[
        int | None,
        About(
            "Long side in pixels. By default 512. For unCLIP it is 768, and at most 1,536.",
            "Long side",
            (MIN_SIZE, MAX_PREVIEW_SIZE),
        ),
    ] = None
    variations: Annotated[
        int, About("Make several pictures, ranked by fidelity.", "Variations", (1, MAX_VARIATIONS))
    ] = 1
    decoder: Annotated[
        str,
        About("The decoder. auto is the one that the other settings need.", "Paint with", choices=DECODERS),
    ] = "auto"
    steps: Annotated[
        int, About("Denoising steps.", "Painting steps", (1, unclip.MAX_STEPS), group=UNCLIP)
    ] = unclip.Settings.steps
    guidance: Annotated[
        float,
        About("Guidance: how closely to follow the vector.", "Faithfulness", (1, 30), 0.5, group=UNCLIP),
    ] = unclip.Settings.guidance
    noise_level: Annotated[
        int, About("The level of the noise added to the vector.", "Looseness", (0, 999), group=UNCLIP)
    ] = 0
    prompt: Annotated[
        str, About("The text prompt.", "Prompt", group=UNCLIP), Field(max_length=unclip.MAX_PROMPT)
    ] = unclip.Settings.prompt
    sampler: Annotated[
        str, About("The sampler. dpm++ needs about half the steps.", "Speed", choices=SAMPLERS, group=UNCLIP)
    ] = unclip.Settings.sampler
    keep_layout: Annotated[
        bool, About("Start from the content picture.", "Keep the content's layout", group=UNCLIP)
    ] = False
    layout_strength: Annotated[
        float,
        About(
            "With --keep-layout, how much to repaint.", "How much to repaint", (0.01, 1), 0.01, group=UNCLIP
        ),
    ] = unclip.Settings.strength
    full_precision: Annotated[
        bool, About("Compute in float32, for a GPU that overflows.", "Full precision", group=UNCLIP)
    ] = False
    keep_colours: Annotated[
        bool, About("Take the style's strokes alone.", "Keep the content's colours", group=PAINTER)
    ] = False
    stroke_size: Annotated[
        float,
        About("The strokes' size, relative to the style's.", "Stroke size", (0.5, 2), 0.05, group=PAINTER),
    ] = 1.0
    colours_only: Annotated[
        bool,
        About(
            "Take the style's colour, light and grain, and keep all detail.",
            "Take only the colours",
            group=PAINTER,
        ),
    ] = False

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.colours_only and self.asked("keep_colours", "stroke_size"):
            raise CatfmError(
                "colours_only changes the colours and makes no strokes. Leave out keep_colours and stroke_size."
            )
        return self

    @classmethod
    def of_group(cls, group: str) -> list[str]:
        return [name for name, about in cls.about().items() if about.group == group]

    @classmethod
    def unused_by(cls, decoder: str) -> list[str]:
        """Return the options that a decoder cannot honour."""
        if decoder == "none":
            return ["size", "variations", *cls.of_group(UNCLIP), *cls.of_group(PAINTER)]
        # The painter and the preview always keep the layout.
        return [
            name for name in cls.of_group(PAINTER if decoder == "unclip" else UNCLIP) if name != "keep_layout"
        ]

    @property
    def need_unclip(self) -> bool:
        """Whether any option is asked for that only unCLIP can honour."""
        return bool(self.asked(*self.unused_by("painter")))

    def as_used_by(self, decoder: str) -> Self:
        """Return these options with the defaults in place of those that a decoder has no use for."""
        return self.but(**{name: self.default(name) for name in self.unused_by(decoder)})

    def choose_decoder(self, has_unclip: bool, prefers_unclip: bool, masked: bool = False) -> str:
        """Return the decoder that can honour these options and a mask, or raise an error that says why none can.

        `auto` is the one that they need. If either will do, it is unCLIP only where that is preferred, as on a GPU.
        """
        decoder = self.decoder
        if decoder == "auto":
            for_painter = (
                masked or self.asked(*self.unused_by("unclip")) or (self.size or 0) > unclip.MAX_SIZE
            )
            wanted = self.need_unclip or (prefers_unclip and not for_painter)
            decoder = "unclip" if has_unclip and wanted else "painter"
        if decoder == "unclip" and not has_unclip:
            raise CatfmError("unCLIP reads only CLIP vectors, and this model has others. Use the clip model.")
        if unused := self.asked(*self.unused_by(decoder)) + ["a mask"] * (masked and decoder == "none"):
            raise CatfmError(_refusal(decoder, unused[0], has_unclip))
        if decoder == "unclip" and self.asked("layout_strength") and not (self.keep_layout or masked):
            raise CatfmError("layout_strength applies only with keep_layout. Set that too, or leave it out.")
        return decoder

    @property
    def seeds(self) -> list[int]:
        """The seed of each variation."""
        return [(self.seed + offset) % 2**32 for offset in range(self.variations)]

    @property
    def unclip_size(self) -> int:
        """The long side for unCLIP, whose limit is lower than that of the other decoders."""
        return whole_number("With unCLIP, size", self.size or unclip.Settings.size, MIN_SIZE, unclip.MAX_SIZE)

    def unclip_settings(self, size: int | tuple[int, int]) -> unclip.Settings:
        """Return these options as unCLIP's own settings, for a picture of `size`."""
        shared: dict[str, Any] = {name: value for name, value in self if hasattr(unclip.Settings, name)}
        shared |= {"size": size, "strength": self.layout_strength}
        return unclip.Settings(**shared)


def _refusal(decoder: str, option: str, has_unclip: bool) -> str:
    if decoder == "none":
        return f"The decoder none paints nothing, so it cannot use {option}. Leave that out, or choose a decoder."
    if decoder == "unclip":
        return f"unCLIP cannot use {option}, which is for the painter. Leave out that, or unCLIP and its settings."
    way = "choose unCLIP" if has_unclip else "use the clip model"
    return f"Only unCLIP can use {option}, and {DECODER_NAMES[decoder]} cannot. Leave it out, or {way}."
