"""The Gradio page. Importing this loads nothing."""

import os
from pathlib import Path


def serve(
    model: str | None = None,
    device: str | None = None,
    collection: Path | None = None,
    host: str | None = None,
    port: int | None = None,
) -> None:
    """Build the page and serve it until interrupted. `model` defaults to `CATFM_MODEL`, then to "auto"."""
    from catfm.ui import hosting  # noqa: F401  (On ZeroGPU, `spaces` must be imported before torch.)

    os.environ.setdefault("GRADIO_ANALYTICS_ENABLED", "False")
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")

    from catfm.ui.page import build_page, launch
    from catfm.ui.workbench import Workbench

    with Workbench(model or os.environ.get("CATFM_MODEL") or "auto", device, collection) as bench:
        bench.warm_up()
        launch(build_page(bench), host, port).block_thread()
