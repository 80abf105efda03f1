"""The title, and the line that says which model, decoder and device are in use."""

from html import escape

from catfm.ui.context import Page
from catfm.ui.widgets import html
from catfm.ui.workbench import Workbench

TITLE = '<div class="title"><h1>CAtFM</h1><p>Take pictures apart into content and style, and put them back together.</p></div>'


class Header:
    def __init__(self, page: Page) -> None:
        html(TITLE)
        self.line = html(in_use(page.bench), elem_id="in-use")
        self.message = html(elem_id="page-status", elem_classes="status")
        page.on_open(lambda: in_use(page.bench), self.line)


def in_use(bench: Workbench) -> str:
    model = bench.studio.model
    facts = {
        "Model": f"{model.name} ({model.encoder.spec.title})",
        "Decoder": "unCLIP" if bench.studio.unclip else "preview (repaints with patches of real pictures)",
        "Device": str(model.encoder.device),
        "Collection": f"{bench.collection.name} ({len(bench.collection):,} pictures)",
    }
    return '<p class="in-use">' + "".join(f"<span><b>{name}</b> {escape(fact)}</span> " for name, fact in facts.items()) + "</p>"
