"""A client can make the server read its uploads and the open collection's pictures, and nothing else."""

import asyncio
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import gradio as gr
import pytest
from gradio.utils import get_upload_folder

from catfm.errors import CatfmError
from catfm.ui.client_paths import REFUSAL, may_read
from catfm.ui.page import build_page
from catfm.ui.picture import Picture
from catfm.ui.workbench import Workbench
from tests.support.samples import starter


@pytest.fixture(scope="module")
def bench(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch, Workbench("siglip", "cpu") as bench:
        patch.setenv("GRADIO_TEMP_DIR", str(tmp_path_factory.mktemp("uploads")))
        yield bench


@pytest.fixture
def private(tmp_path):
    return Path(shutil.copy(starter("cat"), tmp_path))


def test_links_and_dots_are_resolved_before_deciding(bench, private):
    uploads = Path(get_upload_folder())
    (uploads / "link.webp").symlink_to(private)
    allowed = [shutil.copy(private, uploads), starter("cat")]
    refused = [private, uploads / "link.webp", uploads / ".." / private.parent.name / private.name, uploads]
    refused += [
        starter("cat").parent / ".." / "collection.json",
        uploads / "absent",
        "~/a.png",
        "/\0",
        "/" + "x" * 300,
    ]
    assert [may_read(str(path), bench.collection) for path in allowed + refused] == [True] * 2 + [False] * 9


def test_every_input_of_every_listener_refuses_a_path_in_the_same_words(bench, private):
    blocks, tried = build_page(bench, for_owner=True), set()
    files = [
        {"path": str(path), **mark}
        for path in (private, private.with_name("absent.png"))
        for mark in ({}, {"meta": {"_type": "gradio.FileData"}})
    ]

    async def walk():
        for listener in blocks.fns.values():
            for place, component in enumerate(listener.inputs):
                tried.add(type(component).__name__)
                for value in (*files, files[:1], {"value": files[0]}):
                    inputs = [value if number == place else None for number in range(len(listener.inputs))]
                    with pytest.raises(gr.Error) as refusal:
                        await blocks.preprocess_data(listener, inputs, None)
                    assert refusal.value.message == REFUSAL

    with ThreadPoolExecutor(1) as thread:  # Playwright may be running an event loop in this one.
        thread.submit(asyncio.run, walk()).result()
    assert {"Upload", "UploadButton"} <= tried


def test_every_picker_and_button_refuses_a_picture_of_the_server_s(bench, private):
    blocks = build_page(bench, for_owner=True)
    pickers = [block for block in blocks.blocks.values() if "receive" in vars(block)]
    buttons = [listener for listener in blocks.fns.values() if listener.name in ("follow", "_restore")]
    assert (len(pickers), len(buttons)) == (15, 2)
    for path in (private, private.with_name("absent.png")):
        named = {"file": str(path), "name": "a.png"}
        with pytest.raises(CatfmError, match=REFUSAL):
            Picture.from_client(named, bench.collection)
        assert [picker.receive(named) for picker in pickers] == [{"problem": REFUSAL}] * 15
        for listener in buttons:
            try:
                event = gr.EventData(None, {**named, "picker": "content", "picture": named})
                answer = listener.fn({}, event) if listener.inputs else listener.fn(event)
            except gr.Error as error:
                answer = error.message
            assert REFUSAL in str(answer)
