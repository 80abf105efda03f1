"""The CAtFM page: `python app.py`, with the flags of `catfm app`. Hugging Face Spaces runs this file too."""

import sys

from catfm.cli import main

if __name__ == "__main__":
    sys.argv.insert(1, "app")
    main()
