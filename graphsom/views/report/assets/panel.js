// What the side panel says of a node, an item, a sequence or a search.

const STRONGEST = 6;

/** A list that shows `first` of its things, and more on request. */
function growingList(things, row, first, className = "") {
  const list = element("ul", { className });
  const more = element("button", { className: "link", onclick: () => grow(200) });
  function grow(by) {
    const shown = list.children.length;
    list.append(...things.slice(shown, shown + by).map((thing) => element("li", {}, row(thing))));
    const left = things.length - list.children.length;
    Object.assign(more, { hidden: !left, textContent: `Show more (${whole(left)} left)` });
  }
  grow(first);
  return [list, more];
}

function barRow(name, level, value) {
  const filled = element("div", {});
  filled.style.width = `${100 * level}%`;
  const bar = element("div", { className: "bar" }, filled);
  return [element("span", { title: name }, name), bar, element("span", {}, value)];
}

function buttonRow(name, note, value, onclick) {
  const words = [
    element("span", { className: "id" }, name),
    " ",
    element("span", { className: "quiet" }, note),
  ];
  const number = element("span", { className: "figure" }, value);
  return element(
    "button",
    { className: "row", title: `${name} ${note ?? ""}`, onclick },
    element("span", {}, words),
    number,
  );
}

const facts = (pairs) =>
  element(
    "dl",
    {},
    pairs.flatMap(([name, value]) => [element("dt", {}, name), element("dd", {}, value)]),
  );

const section = (id, title, ...parts) =>
  element("section", { id }, element("h3", {}, title), ...parts);

/** Each method gives the panel's parts. `go` has the report's `home`, `node` and `entry`. */
class Panel {
  constructor({ layers, edges, records, items, go }) {
    Object.assign(this, { layers, edges, records, items, go });
  }

  home(entries) {
    const hint = quiet("Click a node to see what it stands for.");
    if (!this.records) {
      return [hint, section("records", "No items", quiet("The map was saved without its data."))];
    }
    const { noun, listed, total, ofSequences } = this.records;
    const some =
      listed < total && quiet(`This page lists ${whole(listed)} of ${counted(total, noun)}.`);
    const title = ofSequences ? "Pick a sequence to see its path" : "Or pick an item";
    const rest = entries.length < listed && quiet("Search to find the others.");
    return [hint, section("records", title, some, this.#entries(entries, SAMPLE), rest)];
  }

  matches(entries) {
    const title = `${counted(entries.length, this.records.noun)} found`;
    return [
      this.#heading(title),
      element("section", { id: "records" }, this.#entries(entries, 30)),
    ];
  }

  node(node, entries) {
    const layers = [...this.layers.in("Map"), ...this.layers.in("Metadata")];
    return [
      this.#heading(`Node ${node}`),
      facts(layers.map((layer) => [layer.name, layer.text(node)])),
      this.#prototype(node),
      this.records?.labelled && entries.length > 0 && this.#labels(node, entries),
      this.records && this.#visitors(node, entries),
      element(
        "div",
        { className: "two" },
        this.#edges(
          "edges-out",
          "Edges out to",
          this.edges.with("source", node),
          this.edges.target,
        ),
        this.#edges(
          "edges-in",
          "Edges in from",
          this.edges.with("target", node),
          this.edges.source,
        ),
      ),
    ];
  }

  entry(entry) {
    const [id, ...notes] = entry.notes;
    const known = notes.map((note, at) => [this.records.fields[at + 1], note]);
    const stays = entry.stays;
    const step = ([node, frames]) =>
      element(
        "button",
        { onclick: () => this.go.node(node) },
        String(node),
        frames > 1 && quiet(`×${frames}`),
      );
    if (this.records.ofSequences) {
      const frames = stays.reduce((sum, stay) => sum + stay[1], 0);
      known.push(["frames", whole(frames)], ["mean squared error", figure(entry.error)]);
    } else {
      known.push(["distance to its node", figure(entry.error)]);
    }
    const title = this.records.ofSequences ? "Path: nodes × frames" : "Its node";
    return [
      this.#heading(id),
      facts(known),
      section("path", title, growingList(stays, step, 60, "steps")),
    ];
  }

  #heading(title) {
    const back = element("button", { className: "link", onclick: this.go.home }, "Back");
    return element("div", { className: "heading" }, element("h2", {}, title), back);
  }

  #prototype(node) {
    if (this.items) {
      const { role, ids, texts } = this.items;
      return section(
        "prototype",
        role,
        element("p", {}, ids[node]),
        element("code", {}, texts[node]),
      );
    }
    const row = (layer) => barRow(layer.name, layer.level(node), layer.text(node));
    return section(
      "prototype",
      "Prototype",
      growingList(this.layers.in("Prototype"), row, 13, "bars"),
    );
  }

  #edges(id, title, edges, farEnds) {
    const row = (edge) =>
      buttonRow(String(farEnds[edge]), "", this.edges.describe(edge), () =>
        this.go.node(farEnds[edge]),
      );
    return section(id, title, edges.length ? growingList(edges, row, STRONGEST) : quiet("None"));
  }

  #labels(node, entries) {
    const counts = new Map();
    for (const entry of entries) {
      const label = entry.notes[1] || "none";
      counts.set(
        label,
        (counts.get(label) ?? 0) + (this.records.ofSequences ? entry.framesAt(node) : 1),
      );
    }
    const ranked = [...counts].sort((a, b) => b[1] - a[1]);
    const total = ranked.reduce((sum, pair) => sum + pair[1], 0);
    const row = ([label, count]) => barRow(label, count / total, whole(count));
    const title = this.records.ofSequences ? "Frames by label" : "Items by label";
    return section("labels", title, growingList(ranked, row, 5, "bars"));
  }

  #visitors(node, entries) {
    const { noun, ofSequences } = this.records;
    const order =
      entries.length < 2 ? "" : ofSequences ? ", longest stay first" : ", nearest first";
    const value = (entry) =>
      ofSequences ? counted(entry.framesAt(node), "frame") : figure(entry.error);
    return section(
      "records",
      counted(entries.length, noun) + order,
      this.#entries(entries, 8, value),
    );
  }

  #entries(entries, first, value = (entry) => this.#place(entry)) {
    const row = (entry) => {
      const [id, note] = entry.notes;
      return buttonRow(id, note && `· ${note}`, value(entry), () => this.go.entry(entry));
    };
    return growingList(entries, row, first);
  }

  #place({ stays }) {
    return this.records.ofSequences ? counted(stays.length, "step") : `node ${stays[0][0]}`;
  }
}
