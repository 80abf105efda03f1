"""The tabs, put together and served."""

from pathlib import Path

import gradio as gr

from catfm.collection import Collection
from catfm.errors import CatfmError, first_line
from catfm.limits import MAX_BYTES
from catfm.ui.api import add_routes
from catfm.ui.client_paths import GuardedBlocks
from catfm.ui.parts.context import Page
from catfm.ui.parts.header import Header
from catfm.ui.parts.plot import PLOTLY_JS
from catfm.ui.parts.restore import Restore
from catfm.ui.tabs.collection import CollectionTab
from catfm.ui.tabs.compare import CompareTab
from catfm.ui.tabs.interpolate import InterpolateTab
from catfm.ui.tabs.map import MapTab
from catfm.ui.tabs.matrix import MatrixTab
from catfm.ui.tabs.merge import MergeTab
from catfm.ui.tabs.models import TrainTab
from catfm.ui.tabs.score import ScoreTab
from catfm.ui.tabs.search import SearchTab
from catfm.ui.tabs.separate import SeparateTab
from catfm.ui.workbench import Workbench

# Uploads and results are swept every ten minutes, once they are six hours old.
SWEEP = (600, 6 * 3600)
# On ZeroGPU, Gradio's default is 1, which opening the page already overflows.
MOST_WAITING = 2000


def build_page(bench: Workbench) -> gr.Blocks:
    gr.set_static_paths([PLOTLY_JS, Collection.starter().thumbnails, bench.collection.thumbnails])
    blocks = GuardedBlocks(title="CAtFM", analytics_enabled=False, delete_cache=SWEEP, fill_width=True)
    blocks.bench = bench
    with blocks.queue(max_size=MOST_WAITING):  # While it is empty, since `queue` goes over every component.
        page = Page(bench, blocks, pins=gr.State([]), revision=gr.State(0))
        header = Header(page)
        with gr.Tabs() as page.tabs:
            with gr.Tab("Merge", id="merge"):
                MergeTab(page)
            with gr.Tab("Separate", id="separate"):
                SeparateTab(page)
            with gr.Tab("Interpolate", id="interpolate"):
                InterpolateTab(page)
            with gr.Tab("Map", id="map") as tab:
                MapTab(page, tab)
            for title, more in (
                ("Matrix", MatrixTab),
                ("Compare", CompareTab),
                ("Search", SearchTab),
                ("Score", ScoreTab),
                ("Collection", CollectionTab),
            ):
                with gr.Tab(title, id=title.lower()):
                    more(page)
            if not bench.hosted:
                with gr.Tab("Models", id="models"):
                    TrainTab(page, header)
        Restore(page, header.message)
        add_routes(bench)
        for bind in page.later:
            bind()
    return blocks


def launch(blocks: gr.Blocks, host: str | None = None, port: int | None = None) -> gr.Blocks:
    """Start serving, and return at once."""
    try:
        blocks.launch(
            server_name=host,
            server_port=port,
            prevent_thread_lock=True,
            theme=gr.themes.Default(
                neutral_hue="stone",
                font=[gr.themes.LocalFont("Source Sans Pro", (400, 700)), "sans-serif"],
            ),
            css_paths=Path(__file__).with_name("page.css"),
            max_file_size=MAX_BYTES,
            footer_links=["api"],
            run_history=False,
            enable_monitoring=False,
            ssr_mode=False,
        )
    except OSError as error:
        raise CatfmError(
            f"Could not start the page ({first_line(error).split('. ')[0]}). Choose another port with --port."
        ) from error
    return blocks
