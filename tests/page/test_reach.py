"""What matters is in view, on a laptop and a phone, and within reach of the keyboard."""

import re

import pytest

from tests.page.visitor import expect

SMALL = """targets => targets.map(each => each.closest('label') ?? each)
  .filter(({offsetWidth, offsetHeight}) => offsetWidth > 1 && Math.min(offsetWidth, offsetHeight) < 44)
  .map(each => each.outerHTML.slice(0, 90))"""


@pytest.mark.parametrize("screen", [{}, {"width": 390, "color_scheme": "dark"}], ids=["laptop", "phone"])
def test_buttons_and_results_are_in_view_readable_and_on_a_phone_large_enough(visit, server, screen):
    user = visit(server, **screen)

    def colour(selector, part):
        return user(selector).first.evaluate("(element, part) => getComputedStyle(element)[part]", part)

    assert contrast(colour("#merge-start", "color"), colour("#merge-start", "backgroundColor")) >= 4.5
    assert (
        contrast(colour("[role=tab][aria-selected=true]", "color"), colour("body", "backgroundColor")) >= 4.5
    )
    for tab, result in (("Merge", ".frame img"), ("Score", "tbody img")):
        user.open(tab)
        if not screen:
            expect(user(f"#{tab.lower()}-start")).to_be_in_viewport(ratio=0.99)
        user.example(tab)
        expect(user.result(tab.lower(), result).first).to_be_in_viewport(ratio=0.99)
        assert user.page.evaluate("document.documentElement.scrollWidth <= innerWidth")
        if screen:
            assert (
                user("#groups :is(button, a, input, summary):visible:not(.visually-hidden *)").evaluate_all(
                    SMALL
                )
                == []
            )
    if screen:
        user.open("Collection")
        user("#relations-start").click()
        assert user.result("relations", ".heatmaplayer image").bounding_box()["width"] > 400
        assert user.page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def tab_to(user, selector):
    for _ in range(60):
        user.page.keyboard.press("Tab")
        if user.page.evaluate("selector => document.activeElement.matches(selector)", selector):
            return
    pytest.fail(f"the Tab key does not reach {selector}")


def test_merging_and_searching_with_the_keyboard_alone(user):
    keys = user.page.keyboard
    keys.press("Tab")
    keys.press("Enter")
    expect(user("#merge-start")).to_be_focused()
    user(".skip").focus()
    tab_to(user, "#content .catalogue .tile")
    keys.press("ArrowRight")
    keys.press("Enter")
    user.holds("content", "cat, photograph")
    tab_to(user, "#style .filter")
    keys.type("neonx")
    expect(user("#style .more")).to_contain_text("No picture has those words")
    keys.press("Backspace")
    expect(user("#style .catalogue .tile")).to_have_count(9)
    keys.press("Shift+Tab")
    keys.press("Enter")
    tab_to(user, "#merge-start")
    keys.press("Enter")
    expect(user.result("merge", ".command")).to_contain_text(re.compile(r"cat-photograph.webp \w+-neon.webp"))
    tab_to(user, '#merge-stage [data-value*="style"]')
    keys.press("Enter")
    expect(user("#style .well")).to_be_focused()

    for name in ("Explore", "Search"):
        user.page.get_by_role("tab", name=name, exact=True).press("Enter")
    expect(user("#search-pictures .catalogue .tile").first).to_be_visible()
    tab_to(user, "#search-pictures .words")
    keys.insert_text("woodcut")  # As a paste does.
    keys.press("Enter")
    expect(user.result("search", ".tile").first).to_contain_text("woodcut")


def contrast(*colours):
    """WCAG's ratio, of two colours as a browser writes them."""

    def luminance(colour):
        channels = [int(part) / 255 for part in re.findall(r"\d+", colour)[:3]]
        linear = [c / 12.92 if c <= 0.04045 else ((c + 0.055) / 1.055) ** 2.4 for c in channels]
        return 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2]

    dark, light = sorted(map(luminance, colours))
    return (light + 0.05) / (dark + 0.05)
