import gc

# Importing the libraries makes millions of lasting objects, which the collector would scan again and again.
gc.set_threshold(100_000)
