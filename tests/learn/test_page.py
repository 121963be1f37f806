"""The page that `explain` saves, in a real browser."""

import shutil

import pytest

import tinygrad_edu as tg
from tinygrad_edu import nn
from tinygrad_edu.learn import draw, explain

BROWSERS = "chromium", "chromium-browser", "google-chrome"
OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]


@pytest.fixture(scope="module")
def browser():
    pytest.importorskip("pygraphviz")
    playwright = pytest.importorskip("playwright.sync_api")
    path = next(filter(None, map(shutil.which, BROWSERS)), None)
    if path is None:
        pytest.skip("no browser is installed")
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=path, args=OFFLINE)
        yield browser
        browser.close()


@pytest.fixture
def opened(browser, tmp_path):
    """Opens a page, and checks that it needs no other file and meets no error."""
    page, path, events = browser.new_page(), tmp_path / "steps.html", []
    page.set_default_timeout(10_000)
    page.on("request", lambda request: events.append(request.url))
    page.on("pageerror", lambda error: events.append(error))

    def open_page(content):
        if isinstance(content, str):
            path.write_text(content, "utf-8")
        else:
            content.save(path)
        page.goto(path.as_uri())
        return page

    yield open_page
    page.close()
    assert events == [path.as_uri()]


def small():
    a, b = tg.tensor(2.0, requires_grad=True), tg.tensor(-3.0, requires_grad=True)
    c = a * b
    loss = c + a
    return explain(loss)


def title(page):
    return page.locator("section:visible h2").inner_text()


def boxes(page, kind):
    return sorted(box.split()[1] for box in page.locator(f"g.{kind}").all_text_contents())


def test_buttons(opened):
    page = opened(small())
    assert title(page) == "Step 1: loss = add" and page.is_disabled("#back")
    page.click("#forward")
    assert title(page) == "Step 2: c = mul" and page.inner_text("#position") == "2 of 4"
    assert "to a (its x): grad * y" in page.locator("section:visible").inner_text()
    assert [boxes(page, kind) for kind in ("done", "current", "next")] == [
        ["loss"],
        ["c"],
        ["a", "b"],
    ]
    page.click("#back")
    assert title(page) == "Step 1: loss = add" and boxes(page, "done") == []


def test_keys_and_clicks(opened):
    page = opened(small())
    moves = [("ArrowLeft", 1), ("ArrowRight", 2), ("End", 4), ("ArrowRight", 4), ("ArrowLeft", 3)]
    for key, step in [*moves, ("Home", 1)]:
        page.keyboard.press(key)
        assert title(page).startswith(f"Step {step}:")
    page.locator("g.node", has_text="c = mul").click()
    assert title(page) == "Step 2: c = mul"


def test_names_and_source_lines_stay_text(opened):
    name = "</pre><script>window.hit=1</script>$notes"
    w = tg.ones((), requires_grad=True)
    loss = w.exp()  # </pre></section><b id="hit">&lt;</b>
    page = opened(explain(loss, {name: w}))
    assert '</section><b id="hit">&lt;</b>' in page.locator("section:visible").inner_text()
    page.keyboard.press("End")
    assert name in title(page) and name in page.text_content("svg")
    assert page.evaluate("window.hit") is None and page.locator("script").count() == 1


def test_a_folded_model_keeps_the_current_box_in_view(opened):
    model = nn.TransformerEncoder(nn.TransformerEncoderLayer(4, 2, 4), 2)
    page = opened(explain(model(tg.ones(2, 1, 4)).sum(), model))
    for key in "Home", "End", "ArrowLeft":
        page.keyboard.press(key)
        assert 0 <= page.locator("g.current").bounding_box()["y"] < page.viewport_size["height"]
    assert boxes(page, "current")[0].startswith("layers.0")


def test_steps_go_on_where_the_picture_is_cut(opened):
    loss = tg.ones((), requires_grad=True)
    for _ in range(200):
        loss = loss.sin()
    page = opened(explain(loss))
    page.keyboard.press("End")
    assert title(page).startswith("Step 201") and boxes(page, "current") == []


def test_in_a_notebook(opened):
    frame = opened(f"<meta charset=utf-8>{small()._repr_html_()}").frame_locator("iframe")
    frame.locator("#forward").click()
    assert title(frame) == "Step 2: c = mul"


def chain():
    loss = tg.ones((), requires_grad=True)
    for _ in range(30):
        loss = loss.sin()
    return loss


def test_a_page_that_loads_hidden_scrolls_when_it_is_shown(opened):
    page = opened(f"<meta charset=utf-8><div hidden>{explain(chain())._repr_html_()}</div>")
    page.evaluate("document.querySelector('div').hidden = false")
    page.frames[1].wait_for_function("document.getElementById('picture').scrollTop > 0")
    assert 0 < page.frames[1].locator("g.current").bounding_box()["y"] < 570


def test_a_picture_fits_a_narrow_notebook(opened):
    picture = draw(tg.ones(3, requires_grad=True).sin().cos().sum())
    page = opened(f'<meta charset=utf-8><div style="width: 200px">{picture._repr_html_()}</div>')
    assert page.locator("svg").bounding_box()["width"] == 200
