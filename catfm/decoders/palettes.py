"""Decide whether a result keeps the colours of its content picture."""

import re

from catfm.decoders.options import Options
from catfm.decoders.targets import Target

# This model-written list has words that name a colour, or a medium that has colours of its own. It leaves out
# words that only name a kind of stroke.
OWN_COLOURS = re.compile(
    r"\b(?:black|white|gr[ae]y(?:scale)?|red|orange|yellow|green|blue|purple|violet|pink|brown|teal|cyan|magenta"
    r"|gold(?:en)?|silver|bronze|copper(?:plate)?|chrome|rusty?|sepia|mono(?:chrome|chromatic)|duotone|grisaille"
    r"|rainbow|iridescent|psychedelic|neon|noir|night|dark|glowing|synthwave|vaporwave|cyberpunk|thermal|infrared"
    r"|x-ray|blueprint|cyanotype|daguerreotype|chalkboard|scratchboard|silhouette|risograph|marble|manga"
    r"|(?<!coloured )(?<!colored )(?<!colour )(?<!color )"
    r"(?:pencil|graphite|charcoal|ink|woodcut|linocut|engraving|etching|aquatint|sketch|line (?:art|drawing))"
    r"|(?:pastel|muted|faded|vivid|earth|warm|cool) (?:colou?r|tone))s?\b",
    re.IGNORECASE,
)


def keeps_colours(target: Target, options: Options) -> bool:
    """Return whether the result should keep the content picture's colours.

    It does if the options ask for that. It also does if every style is given in words that imply no colours,
    because the palette of the collection's pictures that supply the strokes would then be arbitrary.
    """
    styles = [each for each in target.references if all(each is not layout for layout in target.layouts)]
    only_strokes = all(style.picture is None and not OWN_COLOURS.search(style.name) for style in styles)
    return target.shows == "picture" and (options.keep_colours or (bool(styles) and only_strokes))
