"""The Gradio page. Importing this loads nothing."""

import os
import signal
import threading
from pathlib import Path

from catfm.ui.gate import owner_token
from catfm.ui.temp_files import swept_uploads


def serve(
    model: str | None = None,
    device: str | None = None,
    collection: Path | None = None,
    host: str | None = None,
    port: int | None = None,
    share: bool = False,
) -> None:
    """Build the page and serve it until interrupted. With `share`, Gradio also opens a public link to it.

    `model` defaults to `CATFM_MODEL`. Otherwise it and `collection` are the ones last chosen on the page.
    """
    from catfm.ui import hosting  # On ZeroGPU, `spaces` must be imported before torch.

    if hosting.on_space():  # A Space has no owner, and its platform says where to listen.
        host, token = host or os.environ.get("GRADIO_SERVER_NAME") or hosting.THIS_COMPUTER, None
    else:
        host, token = host or hosting.THIS_COMPUTER, owner_token()
    hosting.prepare_environment(host)
    if threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that being told to stop tidies up too.
    with swept_uploads():
        from catfm.ui.page import launch
        from catfm.ui.workbench import Workbench

        with Workbench(model or os.environ.get("CATFM_MODEL"), device, collection) as bench:
            if hosting.on_space() and (hosting.ZERO_GPU or bench.device.type != "cpu"):
                bench.first_use.load_everything()
            page = launch(bench, host, port, share, token)
            bench.first_use.warm_up()
            page.block_thread()
