// The lists, rows and bars that the panel is made of.

/** A list that shows `first` of its things, and `then` more on each request. */
function growingList(things, row, first, className = "", then = 200) {
  const list = element("ul", { className });
  const grow = (by) => {
    const shown = list.children.length;
    list.append(...things.slice(shown, shown + by).map((thing) => element("li", {}, row(thing))));
    const left = things.length - list.children.length;
    Object.assign(more, { hidden: !left, textContent: `Show more (${whole(left)} left)` });
    return list.children[shown];
  };
  const onclick = () => {
    const firstNew = grow(then);
    firstNew.tabIndex = -1;
    (firstNew.querySelector("button") ?? firstNew).focus();
  };
  const more = button("", onclick, "link more");
  grow(first);
  return [list, more];
}

/** A bar between two levels from 0 to 1. */
function bar(from, to) {
  const filled = element("div", { className: to < from ? "lower" : "" });
  const [left, right] = [Math.min(from, to), Math.max(from, to)].map(
    (end) => 100 * clamp(end, 0, 1),
  );
  Object.assign(filled.style, { marginLeft: `${left}%`, width: `${right - left}%` });
  return element("div", { className: "bar" }, filled);
}

/** With `onclick`, the name is a button. */
function barRow(name, drawn, values, onclick) {
  const label = onclick ? button(name, onclick, "link") : element("span", {}, name);
  label.title = name;
  return [label, drawn, values.map((value) => element("span", { className: "figure" }, value))];
}

function buttonRow(name, note, values, onclick) {
  const words = [
    element("span", { className: "id" }, name),
    " ",
    element("span", { className: "quiet" }, note),
  ];
  return element(
    "button",
    { className: "row", title: `${name} ${note ?? ""}`, onclick },
    element("span", {}, words),
    values.map((value) => element("span", { className: "figure" }, value)),
  );
}

/** What the columns of the rows below it mean. */
const headings = (first, ...figures) =>
  element(
    "div",
    { className: "headings" },
    element("span", {}, first),
    figures.map((text) => element("span", { className: "figure" }, text)),
  );

const facts = (pairs) =>
  element(
    "dl",
    {},
    pairs
      .filter(Boolean)
      .map(([name, value]) => [element("dt", {}, name), element("dd", {}, value)]),
  );

const section = (id, title, ...parts) =>
  element("section", { id }, element("h3", {}, title), ...parts);
