"""From pictures and words to labelled vectors, and to batches of them."""
