// A legend is a list of parts, each with any of `title`, `note`, a `ramp` of colours with the
// texts of its `ends`, and `entries`. An entry has a `name` and a `colour`, and may have a `mark`
// in `ink`, be a line (`isLine`), and have something to `pick` or to `remove`.

/** Fills a holder anew, but keeps its scroll position and the keyboard's place in it. */
function showLegend(holder, legend, go) {
  const focused = holder.contains(document.activeElement) && document.activeElement;
  const top = holder.scrollTop;
  holder.replaceChildren(...legend.map((part) => legendPart(part, go)));
  holder.scrollTop = top;
  if (!focused) return;
  const again = [...holder.querySelectorAll("button")].find((own) => own.title === focused.title);
  (again ?? byId("map")).focus({ preventScroll: true });
}

function legendPart({ title, note, ramp, ends, entries = [] }, go) {
  const bar = ramp && element("div", { className: "ramp" });
  if (bar) bar.style.background = `linear-gradient(to right, ${ramp.join()})`;
  const texts = ends?.map((text) => element("span", {}, text));
  return element(
    "section",
    {},
    title && element("h3", {}, title),
    note && quiet(note),
    bar,
    ends && element("div", { className: "ends" }, texts),
    element(
      "ul",
      {},
      entries.map((entry) => legendEntry(entry, go)),
    ),
  );
}

function legendEntry({ name, colour, mark, ink, isLine, pick, remove }, go) {
  const swatch = element(
    "span",
    { className: isLine ? "swatch line" : "swatch" },
    mark || "\u00a0",
  );
  Object.assign(swatch.style, { background: colour, color: ink ?? "" });
  const words = [swatch, element("span", { className: "name" }, name)];
  const properties = { className: "entry", title: name };
  const cross = { className: "link", title: `Take ${name} off the map`, onclick: remove };
  return element(
    "li",
    {},
    pick
      ? element("button", { ...properties, onclick: () => go.pick(pick) }, words)
      : element("span", properties, words),
    remove && element("button", cross, "×"),
  );
}
