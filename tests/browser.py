"""A report in headless Chromium, used as a reader would use it."""

import shutil
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from playwright.sync_api import Error as PlaywrightError
from playwright.sync_api import sync_playwright
from scipy.spatial.distance import cdist

CHROMIUM = shutil.which("chromium")
LAPTOP = {"viewport": {"width": 1280, "height": 800}}
PHONE = {"viewport": {"width": 390, "height": 844}, "has_touch": True, "is_mobile": True}

# Chromium itself is to contact nothing, and no name resolves.
_QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-domain-reliability",
    "--disable-sync",
    "--no-pings",
    "--host-resolver-rules=MAP * ~NOTFOUND",
]
_NO_GPU = "--disable-gpu"  # Or it spends CPU time on emulating one.
_SOURCE = "name => Bokeh.documents[0].get_model_by_name(name).data"
PIXEL = """node => {
    const [view] = Bokeh.index.roots, box = view.canvas_view.el.getBoundingClientRect();
    const {xs, ys} = view.model.document.get_model_by_name("cells").data;
    const mean = values => values.reduce((a, b) => a + b) / values.length;
    return [box.x + view.frame.x_scale.compute(mean(xs[node])),
            box.y + view.frame.y_scale.compute(mean(ys[node]))];
}"""


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=[*_QUIET, _NO_GPU])


def numbers(texts):
    return [float(text.replace(",", "")) for text in texts]


class Reader:
    """``complaints`` gathers console errors and warnings, dialogs, and any request made."""

    def __init__(self, browser, device=LAPTOP):
        self.page = browser.new_context(**device).new_page()
        self.complaints, self._touch, self._address = [], device.get("has_touch"), None
        note = self.complaints.append
        self.page.on("console", lambda say: say.type in ("error", "warning") and note(say.text))
        self.page.on("pageerror", lambda error: note(error.stack))
        self.page.on("dialog", lambda dialog: (note(dialog.message), dialog.dismiss()))
        self.page.on("request", lambda request: request.url == self._address or note(request.url))

    def open(self, path):
        self.complaints.clear()
        # The same page would keep its view, as on a reload. A blank one costs a new process.
        if self.page.url == path.as_uri():
            self.page.goto("about:blank")
        self._address = path.as_uri()
        self.page.goto(self._address)
        self.settle()
        return self

    def settle(self):
        try:
            # This looks at every frame, where a selector's looks come up to 0.5 s apart.
            self.page.wait_for_function("() => document.body.ariaBusy === 'false'")
        except PlaywrightError as error:
            raise AssertionError(f"the page never settled: {self.complaints}") from error

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)
            self.settle()

    def drag(self, start, end):
        mouse = self.page.mouse
        mouse.move(*start)
        mouse.down()
        mouse.move(*end, steps=3)
        mouse.up()
        self.settle()

    def drag_frames(self, first, last):
        """From one share of the timeline's width to another."""
        self.page.locator("#lanes").scroll_into_view_if_needed()
        box = self.page.locator("#lanes").bounding_box()
        left = 136 if box["width"] >= 560 else 38
        xs = [box["x"] + left + share * (box["width"] - left - 8) for share in (first, last)]
        self.drag(*((x, box["y"] + 10) for x in xs))

    def download(self, selector):
        with self.page.expect_download() as started:
            self.page.click(selector)
        return Path(started.value.path())

    def pixel(self, node):
        return self.page.evaluate(PIXEL, int(node))

    def click_node(self, node):
        self.page.locator("#map").evaluate("map => map.scrollIntoView({block: 'nearest'})")
        (self.page.touchscreen.tap if self._touch else self.page.mouse.click)(*self.pixel(node))
        self.page.wait_for_selector(f"#panel h2:text-is('Node {node}')")
        self.settle()

    def click(self, selector):
        self.page.locator(selector).first.click()
        self.settle()

    def search(self, text):
        self.page.fill("#search", text)
        self.settle()

    def colour_by(self, name):
        self.page.select_option("#layer", label=name)
        self.settle()

    def texts(self, selector):
        return self.page.locator(selector).all_text_contents()

    def drawn(self, name):
        """The columns of one of the figure's sources."""
        return self.page.evaluate(_SOURCE, name)

    def drawn_edges(self, som, colour=None):
        """The nodes at the ends of the lines on a plane lattice."""
        lines = self.drawn("lines")
        each = zip(lines["xs"], lines["ys"], lines["line_color"], strict=True)
        ends = [[y[0], x[0], y[-1], x[-1]] for x, y, own in each if colour in (None, own)]
        nodes = cdist(np.reshape(ends, (-1, 2)), som.map_.positions).argmin(axis=1).tolist()
        return set(zip(nodes[::2], nodes[1::2], strict=True))

    def all_ids(self):
        while self.page.locator("#records > .more").is_visible():
            self.click("#records > .more")
        return self.texts("#records .id")
