"""A report in headless Chromium, used as a reader would use it."""

import io
import shutil
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import Image
from playwright.sync_api import Error as PlaywrightError
from playwright.sync_api import sync_playwright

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
_RECORD_TEXT = """() => {
    const {prototype} = CanvasRenderingContext2D, {fillText} = prototype;
    window.written = [];
    prototype.fillText = function (...given) {
        written.push(given[0]);
        fillText.apply(this, given);
    };
}"""
DRAWING = "document.getElementById('map-canvas').drawing"
MARKS = f"{DRAWING}.legibleTexts().map(own => own.text)"
LANES = "document.getElementById('lanes').drawing"
PIXEL = f"""node => {{
    const {{canvas, layout, pixelOf}} = {DRAWING};
    const [box, [x, y]] = [canvas.getBoundingClientRect(), pixelOf(layout.centres[node])];
    return [box.x + x, box.y + y];
}}"""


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

    def time_pixel(self, share, lane=0):
        """A share of the way along the timeline, in one of its lanes."""
        self.page.locator("#lanes").scroll_into_view_if_needed()
        corner = self.page.locator("#lanes").bounding_box()
        box, own = self.page.evaluate(f"[{LANES}.box, {{...{LANES}.placed[{lane}], scale: 0}}]")
        x, y = box["left"] + share * box["width"], own["top"] + own["height"] / 2
        return corner["x"] + x, corner["y"] + y

    def drag_frames(self, first, last):
        """From one share of the timeline's width to another."""
        self.drag(self.time_pixel(first), self.time_pixel(last))

    def lanes(self):
        """The name of each lane of the timeline, as it is written."""
        return self.page.evaluate(f"{LANES}.placed.map(lane => lane.lines.join(' '))")

    def download(self, selector):
        """The file, under the name that the page gave it."""
        with self.page.expect_download() as started:
            self.page.click(selector)
        path = Path(started.value.path())
        return Path(shutil.copy(path, path.with_name(started.value.suggested_filename)))

    def tap(self, pixel):
        (self.page.touchscreen.tap if self._touch else self.page.mouse.click)(*pixel)
        self.settle()

    def pixel(self, node):
        return self.page.evaluate(PIXEL, int(node))

    def click_node(self, node):
        self.page.locator("#map").evaluate("map => map.scrollIntoView({block: 'nearest'})")
        self.tap(self.pixel(node))
        self.page.wait_for_selector(f"#panel h2:text-is('Node {node}')")
        self.settle()

    def click(self, selector, *keys):
        self.page.locator(selector).first.click(modifiers=keys)
        self.settle()

    def search(self, text):
        self.page.fill("#search", text)
        self.settle()

    def colour_by(self, name):
        self.page.select_option("#layer", label=name)
        self.settle()

    def texts(self, selector):
        return self.page.locator(selector).all_text_contents()

    def drawn(self, part):
        """One part of the scene on the map's canvas, as canvas.js lists them."""
        return self.page.evaluate(f"part => {DRAWING}.scene[part]", part)

    def drawn_edges(self, colour=None):
        """The nodes at the ends of the lines."""
        lines = self.drawn("lines")
        return {(line["from"], line["to"]) for line in lines if colour in (None, line["colour"])}

    def marks(self):
        """The names that are large enough to be written on the map."""
        return self.page.evaluate(MARKS)

    @contextmanager
    def recording_text(self):
        """A list that, after the block, has the texts that were written on any canvas in it."""
        written = []
        self.page.evaluate(_RECORD_TEXT)
        yield written
        written += self.page.evaluate("written")

    def colours_at(self, *pixels):
        """The red, green and blue that the screen shows at each pixel."""
        screen = Image.open(io.BytesIO(self.page.screenshot())).convert("RGB")
        return np.array([screen.getpixel((round(x), round(y))) for x, y in pixels])

    def cell_colours(self):
        """The colour on the screen of each cell, above its centre, where no name is written."""
        lift = [0, 0.35 * self.page.evaluate(f"{DRAWING}.camera.unit")]
        nodes = range(len(self.drawn("fills")))
        return self.colours_at(*(np.subtract(self.pixel(node), lift) for node in nodes))

    def tip(self, node):
        """The tooltip that shows while the mouse is on a node."""
        self.page.mouse.move(*self.pixel(node))
        return self.page.locator("#map-tip:visible").text_content()

    def touch(self, *moments):
        """Put fingers down, move them and lift them. Each moment has a pixel for each finger."""
        session = self.page.context.new_cdp_session(self.page)
        kinds = ["touchStart", *["touchMove"] * (len(moments) - 1), "touchEnd"]
        for kind, pixels in zip(kinds, [*moments, []], strict=True):
            fingers = [{"id": at, "x": x, "y": y} for at, (x, y) in enumerate(pixels)]
            session.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": fingers})
            self.page.evaluate("new Promise(requestAnimationFrame)")
        session.detach()
        self.settle()

    def all_ids(self):
        while self.page.locator("#records > .more").is_visible():
            self.click("#records > .more")
        return self.texts("#records .id")
