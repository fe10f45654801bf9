import shutil

import pytest

from tests.results.scenes import EDGE, add, sample
from wearjax.results.writer import ResultWriter

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]
ODD_NAME = "'刀 100% #1&amp;.jpg"


@pytest.mark.skipif(not CHROMIUM, reason="needs chromium on PATH")
def test_the_page_works_offline(tmp_path):
    playwright = pytest.importorskip("playwright.sync_api")
    writer = ResultWriter(tmp_path, [], options=EDGE)
    for time, width in enumerate([9, 40, 25]):
        add(writer, sample(f"{width}.jpg", tool="T", time=time), width)
    add(writer, sample(ODD_NAME), 12, "blurred")
    address = writer.finish(title="t").report.as_uri()

    with playwright.sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=CHROMIUM, args=QUIET).new_page()
        errors, requests = [], []
        page.on("pageerror", lambda error: errors.append(error))
        page.on("request", lambda request: requests.append(request.url))
        page.goto(address)
        names, shown = page.locator("#rows td.image:visible"), page.locator("#viewer h3")
        assert names.all_inner_texts() == [ODD_NAME, "40.jpg", "25.jpg", "9.jpg"]
        assert shown.inner_text() == ODD_NAME

        page.get_by_role("button", name="VBmax µm").click()
        assert names.all_inner_texts() == ["9.jpg", ODD_NAME, "25.jpg", "40.jpg"]
        names.nth(2).click()
        page.keyboard.press("ArrowDown")
        assert shown.inner_text() == "40.jpg"

        stage = page.locator("#viewer .stage").first
        pixels_per_um = stage.bounding_box()["width"] / 1200
        assert stage.locator(".bar").inner_text() == "200 µm"
        bar = stage.locator(".bar").bounding_box()["width"]
        assert bar == pytest.approx(200 * pixels_per_um, abs=1)
        assert stage.locator(".wear").is_visible()
        page.uncheck("#overlay")
        assert not stage.locator(".wear").is_visible()

        page.fill("#filter", "red")
        assert names.all_inner_texts() == ["40.jpg"]
        page.click("#doubts a")
        assert shown.inner_text() == ODD_NAME
        assert not errors
        assert [url for url in requests if not url.startswith("data:")] == [address]
        page.get_by_role("link", name="mask").click()
        assert page.locator("img").evaluate("image => image.naturalWidth") == 120
