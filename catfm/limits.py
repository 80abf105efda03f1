"""Choices and limits that the library, the command line and the page share. Importing this is instant."""

FACTORS = ("style", "content", "both")
# In the order in which a model separates them.
HALVES = ("content", "style")
WORDS_PREFIX = "words:"
STYLE_PREFIX = "style:"
METHODS = ("combined", "catfm", "decoupler", "raw", "brushwork")
FLOW_METHOD = "catfm"
# Brushwork for the style of pictures, where the encoder has it, and otherwise the flow.
BEST_METHOD = "auto"

MAX_PIXELS = 160_000_000
MAX_BYTES = 200_000_000
MAX_FLOW_STEPS = 256
MAX_VECTOR_FRAMES = 10_000
MAX_FRAMES = 240
# This many frames at most are held in memory together, or shown at their own size in a strip.
MAX_WHOLE_FRAMES = 32
MAX_GRID = 9
MAX_VARIATIONS = 8
MAX_REFERENCES = 8
MAX_MATRIX_SIDE = 6
MAX_COMPARED = 6
# The page takes this many pictures at once, and gives this many results of a search.
MAX_ON_PAGE, MOST_RESULTS = 2000, 200
MAX_RELATED = 500
MAX_GROUPS = 500
MAX_WORDS = 300
MAX_STRENGTH = 1.5
MIN_SIZE, MAX_PREVIEW_SIZE = 64, 6000
# For all of one action's pictures, counted as squares. They are held in memory together.
MAX_PAINTED_PIXELS = 350_000_000
# The frames of a path are kept on disk, so any number of them may have this size.
ANY_PATH_SIZE = 2048
AUTOMATIC_MASKS = ("subject", "background")
# A result's record holds its mask if that takes at most this many characters.
MAX_STORED_MASK = 500_000
SET_SUFFIXES = (".h5", ".hdf5")
