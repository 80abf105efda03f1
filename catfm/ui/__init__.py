"""The Gradio page. Importing this loads nothing."""

import os
import signal
import threading
from pathlib import Path

from catfm.ui.temp_files import swept_uploads


def serve(
    model: str | None = None,
    device: str | None = None,
    collection: Path | None = None,
    host: str | None = None,
    port: int | None = None,
) -> None:
    """Build the page and serve it until interrupted.

    `model` defaults to `CATFM_MODEL`. Otherwise it and `collection` are the ones last chosen on the page.
    """
    from catfm.ui import hosting  # On ZeroGPU, `spaces` must be imported before torch.

    os.environ.setdefault("GRADIO_ANALYTICS_ENABLED", "False")
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")

    if threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that being told to stop tidies up too.

    with swept_uploads():
        from catfm.ui.page import build_page, launch
        from catfm.ui.workbench import Workbench

        with Workbench(model or os.environ.get("CATFM_MODEL"), device, collection) as bench:
            if bench.hosted and (hosting.ZERO_GPU or bench.device.type != "cpu"):
                bench.load_everything()
            page = launch(build_page(bench), host, port)
            bench.warm_up()
            page.block_thread()
