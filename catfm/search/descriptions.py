"""Words for a picture's style and content, for StyleDecoupler. What is left empty is named zero-shot."""

import base64
import io
import json
import os
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path
from typing import Protocol
from urllib.parse import urlsplit

import httpx
from PIL import Image

from catfm.errors import CatfmError
from catfm.limits import MAX_WORDS
from catfm.pictures.labels import tidy
from catfm.pictures.reading import read_picture
from catfm.storage.derived import digest
from catfm.storage.formats import read_json, write_json
from catfm.storage.locations import cache

KEY_VARIABLE = "CATFM_API_KEY"
QUESTION = (
    'Answer with one JSON object and nothing else: {"style": "...", "content": "..."}. Under style, describe '
    "this picture's medium, technique, palette and manner, without its subject. Under content, say what it "
    "shows, without its style. Use at most 25 words for each."
)
REFUSED = (400, 422)
RETRIED = (408, 409, 429, 500, 502, 503, 504)


@dataclass(frozen=True)
class Description:
    style: str = ""
    content: str = ""


class Describer(Protocol):
    """A source of descriptions for pictures."""

    @property
    def identity(self) -> str:
        """The key that its results are cached under."""

    def __call__(self, picture: Path | Image.Image | None, labels: Mapping[str, str]) -> Description: ...


@dataclass(frozen=True)
class Columns:
    """A describer that reads two columns of `labels.csv`. Either may be left out."""

    style: str = ""
    content: str = ""

    @property
    def identity(self) -> str:
        return f"columns:{self.style}:{self.content}"

    def __call__(self, picture: Path | Image.Image | None, labels: Mapping[str, str]) -> Description:
        return Description(labels.get(self.style, ""), labels.get(self.content, ""))

    def check(self, names: "list[str] | Mapping[str, object]") -> None:
        """Raise an error if one of the two columns is not among `names`."""
        if missing := [name for name in (self.style, self.content) if name and name not in names]:
            raise CatfmError(
                f"There is no column {missing[0]!r} to take descriptions from. There are: "
                f"{', '.join(names) or 'none'}."
            )


@dataclass(frozen=True)
class Endpoint:
    """A vision model behind an OpenAI-compatible API. Each picture is sent once, at 512 px.

    The key is read from `CATFM_API_KEY` for each request and is kept nowhere. Nothing that the server says is
    quoted in an error, since servers echo keys.
    """

    url: str
    model: str
    timeout: float = 60.0
    tries: int = 4
    pause: float = 1.0
    _refused: set[str] = field(default_factory=set, init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        try:
            parts = urlsplit(self.url)
            plain = (
                parts.scheme in ("http", "https")
                and parts.hostname
                and not (parts.username or parts.query)
                and parts.port != 0
            )
        except ValueError:
            plain = False
        if not plain or not self.model:
            raise CatfmError(
                "An endpoint needs a model's name and a plain address such as "
                f"http://localhost:11434/v1. Put its key in {KEY_VARIABLE}."
            )

    @property
    def identity(self) -> str:
        return f"endpoint:{self.url.rstrip('/')}:{self.model}"

    def __call__(self, picture: Path | Image.Image | None, labels: Mapping[str, str]) -> Description:
        if picture is None:
            return Description()
        small = read_picture(picture, 512)
        buffer = io.BytesIO()
        small.thumbnail((512, 512))
        small.save(buffer, "JPEG", quality=90)
        encoded = base64.b64encode(buffer.getvalue()).decode()
        path = cache() / "descriptions" / f"{digest(self.identity, QUESTION, encoded)}.json"
        with suppress(CatfmError, KeyError):
            stored = read_json(path, "description")
            return Description(stored["style"], stored["content"])
        description = self._ask(encoded)
        write_json(path, "description", asdict(description))
        return description

    def _ask(self, encoded: str) -> Description:
        """Ask the server to describe a base64 JPEG, retrying with exponential backoff."""
        key = os.environ.get(KEY_VARIABLE, "").strip()
        if not (key.isascii() and key.isprintable()):
            raise CatfmError(f"{KEY_VARIABLE} holds characters that no key has. Copy it again.")
        parts = [
            {"type": "text", "text": QUESTION},
            {"type": "image_url", "image_url": {"url": f"data:image/jpeg;base64,{encoded}"}},
        ]
        request = {"model": self.model, "messages": [{"role": "user", "content": parts}]}
        address = f"{self.url.rstrip('/').removesuffix('/chat/completions')}/chat/completions"
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        post = partial(httpx.post, address, headers=headers, timeout=self.timeout)
        wait = 0.0
        fix = f"Check the address, the model's name and {KEY_VARIABLE}"
        for attempt in range(self.tries):
            time.sleep(wait)
            wait = self.pause * 2**attempt
            try:
                reply = post(json=request if self._refused else request | {"temperature": 0})
                # Reasoning models take no temperature but their own.
                if reply.status_code in REFUSED and "temperature" in reply.text.lower() and not self._refused:
                    self._refused.add("temperature")
                    reply = post(json=request)
            except httpx.HTTPError as error:
                slow = isinstance(error, httpx.TimeoutException)
                failure = f"did not answer within {self.timeout:g} s" if slow else "could not be reached"
                continue
            failure = f"answered with status {reply.status_code}"
            if reply.status_code == 200:
                if description := _parse(reply.text, key):
                    return description
                failure = "answered with no style and content"
            elif reply.status_code not in RETRIED:
                if reply.status_code in REFUSED:
                    fix = f"It refused the request itself: check that {self.model} takes pictures"
                break
            elif (asked := reply.headers.get("retry-after", "")).isdecimal():
                wait = min(float(asked), 60)
        raise CatfmError(f"{self.url} {failure}. {fix}; finished pictures are kept.")


def _parse(reply: str, key: str) -> Description | None:
    """Return the description in a reply, or None. Models often wrap their JSON in a code fence or a sentence."""
    with suppress(ValueError, LookupError, TypeError, AttributeError):
        text = json.loads(reply)["choices"][0]["message"]["content"]
        found = json.loads(text[text.index("{") : text.rindex("}") + 1])
        style, content = (
            tidy(found[name].replace(key, "") if key else found[name])[:MAX_WORDS]
            for name in ("style", "content")
        )
        return Description(style, content) if style and content else None
    return None
