"""One-click examples, from the starter collection."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import gradio as gr

from catfm.errors import whole_number
from catfm.ui.parts import markup
from catfm.ui.parts.context import AT_ONCE, Values
from catfm.ui.parts.picker import Picker
from catfm.ui.parts.widgets import sent
from catfm.ui.picture import Picture, starter

REPORT = """element.addEventListener('click', ({target}) => {
  const button = target.closest('[data-example]');
  if (button) trigger('click', {example: Number(button.dataset.example)});
});"""


@dataclass(frozen=True)
class Example:
    """One example. `captions` has a list for each picker, and `settings` go by the names in `Examples.bind`."""

    title: str
    captions: Sequence[Sequence[str]]
    settings: Mapping[str, object] = field(default_factory=dict)

    def pictures(self) -> list[list[Picture]]:
        rows = {item.caption: row for row, item in enumerate(starter().items)}
        return [[Picture.of_row(starter(), rows[caption]) for caption in each] for each in self.captions]


class Examples:
    def __init__(self, name: str, examples: Sequence[Example]) -> None:
        self.examples = examples
        row = str(markup.examples(examples))
        self.view = gr.HTML(row, js_on_load=REPORT, apply_default_css=False, elem_id=f"{name}-examples")

    def clicked(self, data: Mapping[str, Any]) -> Example:
        return self.examples[whole_number("The example", data.get("example"), 0, len(self.examples) - 1)]

    def bind(self, pickers: Sequence[Picker], **widgets: Any) -> Any:
        """Make a click fill or empty every picker, and set each of `widgets` to the example's value or its default.

        Returns the trigger that should start the action.
        """

        def fill(event: gr.EventData) -> Values:
            example = self.clicked(sent(event))
            updates = {widget: example.settings.get(name, widget.value) for name, widget in widgets.items()}
            pictures = example.pictures()
            for place, picker in enumerate(pickers):
                updates |= picker.showing(pictures[place] if place < len(pictures) else [])
            return updates

        outputs = [*(picker.view for picker in pickers), *widgets.values()]
        return self.view.click(fill, None, outputs, **AT_ONCE).success
