"""Whether a result keeps its content's colours."""

import re

from catfm.decoders.options import Options
from catfm.decoders.targets import Target

# Model-written: words that name a colour, or a medium that has its own. Words for a kind of stroke are not here.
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
    """A style in words borrows strokes from the collection. Their palette comes only if the words imply one."""
    styles = [each for each in target.references if all(each is not layout for layout in target.layouts)]
    only_strokes = all(style.picture is None and not OWN_COLOURS.search(style.name) for style in styles)
    return target.shows == "picture" and (options.keep_colours or (bool(styles) and only_strokes))
