"""The tabs, put together and served."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import gradio as gr
from fastapi import FastAPI
from starlette.middleware import Middleware
from starlette.routing import Route

from catfm.decoders.painter.references import SWATCHES
from catfm.errors import failing
from catfm.limits import MAX_BYTES
from catfm.storage.locations import STARTER, THUMBNAILS
from catfm.ui.api import add_routes
from catfm.ui.client_paths import GuardedBlocks
from catfm.ui.gate import Gate
from catfm.ui.parts.context import Page
from catfm.ui.parts.header import Header
from catfm.ui.parts.result import bind_next_steps
from catfm.ui.parts.stage import MOST_WATCHING, bind_cancelling, bind_keeping
from catfm.ui.parts.widgets import PLOTLY_JS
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
from catfm.ui.temp_files import show_folder, shown_file
from catfm.ui.workbench import Workbench

GROUPS: dict[str, dict[str, Callable[[Page], object]]] = {
    "Make": {
        "Merge": MergeTab,
        "Separate": SeparateTab,
        "Interpolate": InterpolateTab,
        "Matrix": MatrixTab,
        "Compare": CompareTab,
    },
    "Explore": {"Map": MapTab, "Search": SearchTab, "Score": ScoreTab, "Collection": CollectionTab},
}
# White on Gradio's own orange has a contrast of 2.8, and text needs 4.5.
READABLE_ORANGE = {
    "color_accent": "*primary_700",
    **{f"button_primary_background_fill{mode}": "*primary_700" for mode in ("", "_dark")},
    **{f"button_primary_background_fill_hover{mode}": "*primary_800" for mode in ("", "_dark")},
    **{f"button_primary_border_color{mode}": "*primary_700" for mode in ("", "_dark")},
}
# On ZeroGPU, Gradio's default is 1, which opening the page already overflows.
MOST_WAITING = 2000


def build_page(bench: Workbench, for_owner: bool) -> gr.Blocks:
    """Build the owner's page, or the one that visitors get."""
    for folder in (PLOTLY_JS.parent, SWATCHES, STARTER / THUMBNAILS):
        show_folder(folder)
    gr.set_static_paths([STARTER / THUMBNAILS])
    blocks = GuardedBlocks(title="CAtFM", analytics_enabled=False, fill_width=True)
    blocks.bench, blocks.for_owner = bench, for_owner
    blocks.max_threads = MOST_WATCHING + 40  # Gradio also takes it as the most events under way.
    with blocks.queue(max_size=MOST_WAITING):  # While it is empty, since `queue` goes over every component.
        page = Page(bench)
        header = Header(page)
        with gr.Tabs(elem_id="groups") as groups:
            for group, tabs in GROUPS.items():
                with gr.Tab(group, id=group), gr.Tabs(elem_classes="group") as bar:
                    for title, build in tabs.items():
                        page.ways[title.lower()] = {groups: group, bar: title}
                        with gr.Tab(title, id=title):
                            build(page)
            if for_owner:
                with gr.Tab("Models", id="Models", elem_id="models"):
                    TrainTab(page)
        header.bind()
        bind_cancelling(page)
        bind_keeping(page, blocks)
        bind_next_steps(page)
        add_routes(bench)
    return blocks


def launch(bench: Workbench, host: str, port: int | None, share: bool, token: str | None) -> gr.Blocks:
    """Start serving, print the page's addresses, and return at once. Without a `token`, everyone is a visitor."""
    fonts: list[Any] = [gr.themes.LocalFont("Source Sans Pro", (400, 700)), "sans-serif"]
    settings: dict[str, Any] = {
        "theme": gr.themes.Default(neutral_hue="stone", font=fonts).set(**READABLE_ORANGE),
        "css_paths": Path(__file__).with_name("page.css"),
        "max_file_size": MAX_BYTES,
        "footer_links": ["api"],
        "run_history": False,
        "enable_monitoring": False,
        "show_error": False,
        "ssr_mode": False,
    }
    page, shown = build_page(bench, for_owner=False), Route("/shown/{alias}/{name:path}", shown_file)
    gate: dict[str, Any] = {}
    if token:
        owners = gr.mount_gradio_app(
            FastAPI(openapi_url=None, routes=[shown]), build_page(bench, for_owner=True), "", **settings
        )
        gate = {"middleware": [Middleware(Gate, owners, token)], "lifespan": owners.router.lifespan_context}
    with failing("Could not start the page", "Choose another port with --port.", OSError):
        _, local, public = page.launch(
            server_name=host,
            server_port=port,
            share=share,
            app_kwargs={"routes": [shown], **gate},
            max_threads=page.max_threads,
            prevent_thread_lock=True,
            inline=False,
            quiet=True,
            **settings,
        )
    for address in filter(None, (local.rstrip("/"), public)):
        if token:
            print(f"Open CAtFM at {address}/?token={token}")
        print(f"Visitors, who cannot reach this computer's files, use {address}", flush=True)
    return page
