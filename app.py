"""The CAtFM page: `python app.py`. Hugging Face Spaces runs this file too."""

from catfm.cli.running import one_line_errors
from catfm.ui import serve

if __name__ == "__main__":
    with one_line_errors("catfm"):
        serve()
