// A legend is a list of parts, each with any of `title`, `note`, a `ramp` of colours with the
// texts of its `ends`, and `entries`. An entry has a `name` and a `colour`, and may have a `mark`
// in `ink` and a `size`, be a line (`isLine`, `isDashed`), and have something to `pick` or
// `remove`.

/** Fills a holder anew, but keeps its scroll position and the keyboard's place in it. */
function showLegend(holder, legend, go) {
  const focused = holder.contains(document.activeElement) && document.activeElement;
  const top = holder.scrollTop;
  holder.replaceChildren(...legend.map((part) => legendPart(part, go)));
  holder.scrollTop = top;
  const buttons = [...holder.querySelectorAll("button")];
  const again = focused && buttons.find((own) => own.title === focused.title);
  // A legend may be long, so it is one stop for Tab, and the arrows move within it.
  const enter = (one) => buttons.forEach((own) => (own.tabIndex = own === one ? 0 : -1));
  enter(again || buttons[0]);
  holder.onkeydown = (event) => {
    if (!(event.key in ARROWS)) return;
    const next = buttons[buttons.indexOf(event.target) + sum(ARROWS[event.key])] ?? event.target;
    enter(next);
    next.focus();
    event.preventDefault();
  };
  if (focused) (again ?? byId("map")).focus({ preventScroll: true });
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

function legendEntry({ name, size, colour, mark, ink, isLine, isDashed, pick, remove }, go) {
  const className = isDashed ? "swatch dashed" : isLine ? "swatch line" : "swatch";
  const swatch = element("span", { className }, mark || "\u00a0");
  if (!isDashed) Object.assign(swatch.style, { background: colour, color: ink ?? "" });
  const words = [
    swatch,
    element("span", { className: "name" }, name),
    size && element("span", { className: "size" }, size),
  ];
  const onclick = (event) => go.pick(pick, { adds: isAdding(event) });
  const properties = { className: "entry", title: name };
  const cross = { className: "link", title: `Take ${name} off the map`, onclick: remove };
  return element(
    "li",
    {},
    pick
      ? element("button", { ...properties, onclick }, words)
      : element("span", properties, words),
    remove && element("button", cross, "×"),
  );
}
