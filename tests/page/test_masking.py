"""Brushing a mask, taking the automatic one, and cropping a style picture."""

import base64
import io

import numpy as np
import pytest
from gradio_client import Client, handle_file
from gradio_client.exceptions import AppError
from PIL import Image

from catfm.actions.records import read_record
from tests.page.visitor import expect
from tests.support.samples import cosine, starter


def drag(user, selector, start, end, touch=False):
    """Drag between two points, given as shares of an element's width and height."""
    user(selector).scroll_into_view_if_needed()
    box = user(selector).bounding_box()
    points = [
        (box["x"] + x * box["width"], box["y"] + y * box["height"]) for x, y in np.linspace(start, end, 5)
    ]
    if touch:
        finger = user.page.context.new_cdp_session(user.page)
        for kind, (x, y) in zip(["touchStart", *["touchMove"] * 4], points, strict=True):
            finger.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [{"x": x, "y": y}]})
        finger.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
        finger.detach()
        return
    user.page.mouse.move(*points[0])
    user.page.mouse.down()
    user.page.mouse.move(*points[-1], steps=4)
    user.page.mouse.up()


def tool(user, label, box="mask"):
    user(f"#{box}").get_by_role("button", name=label, exact=True).click()


def merged(user, flags):
    """Merge, and return the result's file once its command has these flags."""
    user("#merge-start").click()
    expect(user.result("merge", ".command")).to_contain_text(flags)
    return user.download(user.result("merge").get_by_text("Download (.png)"))


def levels(record, *points):
    mask = Image.open(io.BytesIO(base64.b64decode(record.request.mask.png)))
    return [mask.getpixel((int(x * mask.width), int(y * mask.height))) for x, y in points]


def opened(user, content):
    user.pick("content", content)
    user.pick("style", "temple, neon")
    expect(user("#mask canvas")).to_be_hidden()
    user("#mask summary").click()
    expect(user("#mask .easel:not(.waiting)")).to_be_visible()


@pytest.mark.parametrize("width", [375])
def test_a_brushed_mask_and_a_crop_are_used_and_restored(visit, server, model, width):
    user, touch = visit(server, width=width), width < 600
    opened(user, "cat, photograph")
    drag(user, "#mask canvas", (0.2, 0.3), (0.2, 0.9), touch)
    drag(user, "#mask canvas", (0.8, 0.3), (0.8, 0.9), touch)
    tool(user, "Undo")
    expect(user("#mask .easel.masked")).to_be_visible()
    tool(user, "Erase")
    drag(user, "#mask canvas", (0.1, 0.8), (0.3, 0.8), touch)
    tool(user, "Crop", "style")
    drag(user, "#style .easel", (0.75, 0.5), (0.25, 0.1), touch)
    tool(user, "Use this part", "style")
    expect(user("#style .name")).to_have_text("A part of temple, neon")
    result = merged(user, "--crop 25,10,75,50 --mask mask.png")
    record = read_record(result)
    assert levels(record, (0.2, 0.5), (0.8, 0.5), (0.2, 0.8), (0.5, 0.1)) == [255, 0, 0, 0]
    assert user.download(user.details("merge").get_by_text("Mask (.png)")).stat().st_size
    style = Image.open(starter("temple", "neon"))
    part = style.crop(
        [round(edge * side / 100) for edge, side in zip((25, 10, 75, 50), style.size * 2, strict=True)]
    )
    assert cosine(user.vectors("merge"), model.merge(*model.embed([starter("cat"), part]))) > 0.9999
    assert user.page.evaluate("document.documentElement.scrollWidth") <= width

    user.example("Merge", 1)
    expect(user.result("merge", ".command")).to_have_text(
        "catfm merge rocket-photograph.webp flower-mosaic.webp --model siglip"
    )
    user.drop("#restore", "result.png", result.read_bytes())
    expect(user("#mask summary")).to_have_text("Paint only a part: mask.png")
    expect(user("#style .name")).to_have_text("A part of temple, neon")
    assert read_record(merged(user, "--crop 25,10,75,50 --mask mask.png")) == record


def test_the_subject_is_shown_and_can_be_touched_up_and_a_mask_stays_with_its_picture_through_a_reload(user):
    opened(user, "flower, photograph")
    tool(user, "Subject")
    expect(user("#mask .easel.masked")).to_be_visible()
    merged(user, "--mask subject")
    drag(user, "#mask canvas", (0.05, 0.1), (0.15, 0.1))
    user.pick("content", "cat, photograph")
    expect(user("#mask .remark")).to_contain_text("The mask was for the picture before")
    expect(user("#mask summary")).to_have_text("Paint only a part")
    user.pick("content", "flower, photograph")
    expect(user("#mask .easel.masked")).to_be_visible()
    tool(user, "Invert")
    user.settle()
    user.reload()
    expect(user("#mask .easel.masked")).to_be_visible()
    assert levels(read_record(merged(user, "--mask mask.png")), (0.5, 0.5), (0.1, 0.1), (0.9, 0.1)) == [
        0,
        0,
        255,
    ]


def test_an_uploaded_mask_must_have_the_content_s_shape(user, tmp_path):
    opened(user, "cat, photograph")
    Image.new("L", (40, 90), 200).save(tmp_path / "tall.png")
    user.upload("mask", tmp_path / "tall.png")
    expect(user("#mask .problem")).to_contain_text("The mask tall.png has another shape")
    Image.new("L", Image.open(starter("cat")).size, 200).save(tmp_path / "grey.png")
    user.upload("mask", tmp_path / "grey.png")
    expect(user("#mask .easel.masked")).to_be_visible()
    assert levels(read_record(merged(user, "--mask grey.png")), (0.5, 0.5)) == [200]


def test_the_route_takes_a_mask_or_a_part(server, tmp_path):
    client, pictures = Client(server.url, verbose=False), [handle_file(starter("flower"))] * 2
    Image.new("L", Image.open(starter("flower")).size, 200).save(tmp_path / "grey.png")
    for given, flag in (
        ({"mask": handle_file(tmp_path / "grey.png")}, "grey.png"),
        ({"part": "subject"}, "subject"),
    ):
        assert (
            f"--mask {flag}" in client.predict(*pictures, size=64, api_name="/merge", **given)[1]["command"]
        )
    with pytest.raises(AppError, match="part must be subject or background"):
        client.predict(*pictures, part="grey.png", api_name="/merge")
