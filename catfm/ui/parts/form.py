"""A form holds one kind of request. It makes a control for a field, reads a request, and is filled from one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import gradio as gr

from catfm.errors import CatfmError, whole_number
from catfm.limits import MAX_WORDS, WORDS_PREFIX
from catfm.model.inputs import Words
from catfm.requests import Options, Request
from catfm.ui.parts import markup
from catfm.ui.parts.context import AT_ONCE, Page, Values
from catfm.ui.parts.picker import Picker
from catfm.ui.parts.widgets import scripted, sent
from catfm.ui.picture import Choice, Picture, starter
from catfm.ui.unchecked import Slider

R = TypeVar("R", bound=Request)


class NoRoom(CatfmError):
    """A request cannot be shown in a form, though a command could run it."""


@dataclass(frozen=True)
class Example:
    """A request to try, whose inputs are words or the captions of starter pictures."""

    title: str
    request: Request

    def chosen(self) -> Any:
        """Return the request with its inputs as choices of the page."""
        rows = {item.caption: row for row, item in enumerate(starter().items)}
        return self.request.with_inputs(
            Picture.of_row(starter(), rows[each]) if each in rows else Words(each.removeprefix(WORDS_PREFIX))
            for each in self.request.inputs
        )


class Examples:
    """A row of examples."""

    def __init__(self, name: str, examples: Sequence[Example]) -> None:
        self.examples = examples
        shown = [(each.title, list(map(Picker.url_of, each.chosen().inputs))) for each in examples]
        self.view = scripted("examples", markup.examples(shown), {}, elem_id=f"{name}-examples")

    def clicked(self, data: dict[str, Any]) -> Any:
        return self.examples[
            whole_number("The example", data.get("example"), 0, len(self.examples) - 1)
        ].chosen()


class Form(Generic[R]):
    """The pickers and the widgets of a `kind` of request, by field. A subclass adds whatever is not one to one."""

    kind: type[R]
    examples: Sequence[Example]

    def __init__(self, page: Page) -> None:
        self.page, self.bench, self.name = page, page.bench, self.kind.action
        self.pickers: dict[str, list[Picker]] = {}
        self.widgets: dict[str, Any] = {}
        self.others: list[Any] = []
        self.tried = Examples(self.name, self.examples)

    def picker(self, field: str, *arguments: Any, **settings: Any) -> Picker:
        """Add a picker for some of a field's inputs. The arguments are those of `Picker`."""
        self.pickers.setdefault(field, []).append(picker := Picker(self.page, *arguments, **settings))
        return picker

    def widget(self, field: str, make: Any = None, helps: bool = False, **settings: Any) -> Any:
        """Add the widget that suits a field or an option, unless `make` names another. `settings` override its own."""
        kind = self.kind if field in self.kind.about() else Options
        about, default = kind.about()[field], kind.default(field)
        own: dict[str, Any] = {"value": default, "label": about.label, "info": about.help if helps else None}
        if about.choices:
            labels = about.choices if isinstance(about.choices, dict) else {}
            make = gr.Radio
            own["choices"] = [(labels.get(each, each.title()), each) for each in about.choices]
        elif about.range and not make:
            make = Slider
            own = own | {"minimum": about.range[0], "maximum": about.range[1], "step": about.step}
        elif not make and not isinstance(default, bool):
            make, own = gr.Textbox, own | {"value": default or "", "max_length": MAX_WORDS, "max_lines": 1}
        self.widgets[field] = (make or gr.Checkbox)(**own | settings)
        return self.widgets[field]

    @property
    def components(self) -> list[Any]:
        return [
            *(each.view for row in self.pickers.values() for each in row),
            *self.widgets.values(),
            *self.others,
        ]

    def fields(self, values: Values) -> dict[str, Any]:
        """Return what the controls hold, by field. A required input must be there."""
        fields = {name: values[widget] for name, widget in self.widgets.items()}
        for name, pickers in self.pickers.items():
            chosen: list[Choice] = [each for picker in pickers for each in picker.chosen(values)]
            if not chosen and self.kind.model_fields[name].is_required():
                pickers[0].read(values)
            fields |= self.kind.placed([name] * len(chosen), chosen)
        return fields

    def read(self, values: Values) -> R:
        return self.kind(**self.fields(values))

    def filled(self, request: R) -> Values:
        """Return the updates that set every control, so that the form holds this request and nothing else."""
        settings = dict(getattr(request, "options", ())) | dict(request)
        updates: Values = {widget: settings[name] for name, widget in self.widgets.items()}
        for name, pickers in self.pickers.items():
            placed = zip(request.places, request.inputs, request.boxes, strict=True)
            own = [(choice, box) for place, choice, box in placed if place == name]
            if len(own) > sum(picker.most for picker in pickers):
                raise NoRoom(f"The page has no room for its {len(request.inputs)} inputs.")
            for number, picker in enumerate(pickers):
                part = own[number : number + picker.most]
                choices, box = [choice for choice, _ in part], next((box for _, box in part), None)
                if any(isinstance(each, Words) for each in choices) and not picker.holds_words(len(choices)):
                    raise NoRoom(f"“{picker.label}” has no place for those words on the page.")
                updates |= picker.showing(choices, crop=box)
        return updates

    def folds(self, request: R) -> list[str]:
        """Return the ids of the folded sections in which a request has something to show."""
        return []

    def bind_examples(self) -> Any:
        """Make an example fill the form, and return the trigger that should then start it. A reload keeps the form."""

        def fill(event: gr.EventData) -> Values:
            return self.filled(self.tried.clicked(sent(event)))

        self.page.forms[self.name], self.page.kept[self.name] = self, self.components
        return self.tried.view.click(fill, None, self.components, **AT_ONCE).success


def column_choice(page: Page, label: str, name: str, others: Callable[[list[str]], list[str]]) -> gr.Dropdown:
    """Add a list of the open collection's columns of labels, followed by the `others` that go with those."""

    def choices() -> dict[str, Any]:
        names = [*(own := page.bench.collection.label_names), *others(own)]
        return {"choices": names, "value": "style" if "style" in names else next(iter(names), None)}

    control = gr.Dropdown(**choices(), label=label, allow_custom_value=True, elem_id=name)
    page.renew(control, lambda _: gr.Dropdown(**choices()))
    return control
