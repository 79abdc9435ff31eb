// What the map can be coloured by: a number or a group for each node, as layers.py gives them.

class NumberLayer {
  constructor(layer, colours) {
    Object.assign(this, layer, { colours, marks: [] });
    const known = layer.values.filter((value) => value !== null);
    this.low = least(known);
    this.high = greatest(known);
  }

  /** From 0 for the least value to 1 for the greatest. */
  level(node) {
    return this.high > this.low ? (this.values[node] - this.low) / (this.high - this.low) : 0.5;
  }

  fill(node) {
    return this.values[node] === null
      ? this.colours.empty
      : shade(this.colours.values, this.level(node));
  }

  text(node) {
    return this.values[node] === null ? "none" : this.#format(this.values[node]);
  }

  legend(paleness) {
    const part = { title: this.name, note: this.about };
    if (this.low > this.high) return part;
    const ramp = this.colours.values.map((colour) => paled(colour, paleness));
    return { ...part, ramp, ends: [this.#format(this.low), this.#format(this.high)] };
  }

  #format(value) {
    return figure(value, this.high - this.low);
  }
}

class GroupLayer {
  constructor(layer, colours) {
    Object.assign(this, layer, { colours });
    this.marks = layer.spots.map(([node, room]) => {
      const { name, mark, ink } = layer.groups[layer.codes[node]];
      return { node, room, text: mark && name, brief: mark, ink };
    });
  }

  fill(node) {
    return this.groups[this.codes[node]]?.colour ?? this.colours.empty;
  }

  text(node) {
    return this.texts[node] ?? "none";
  }

  /** The group's text for a record's text, which for a date is the part that names its period. */
  textOf(text) {
    return this.letters ? text.slice(...this.letters) : text;
  }

  /** `sizes` has the `counts` of what each entry selects, by its code, and their `noun`. */
  legend(paleness, sizes) {
    const entry = ({ name, mark, colour, ink }, code) => ({
      name,
      size: sizes && whole(sizes.counts.get(code) ?? 0),
      mark: mark === name ? "" : mark,
      colour: paled(colour, paleness),
      ink: paleness ? this.colours.ink : ink,
      pick: this.ofStates && code >= 0 ? { state: code } : { group: [this.place, code] },
    });
    const entries = this.groups.map(entry);
    if (this.codes.includes(-1)) {
      entries.push(entry({ name: "none", colour: this.colours.empty }, -1));
    }
    const note = this.about + (sizes ? ` The figures count ${sizes.noun}s.` : "");
    return { title: this.name, note, entries };
  }
}

/** The same codes, in which each node without a group has joined the nearest one. */
function filledIn(codes, across) {
  const filled = [...codes];
  const reached = upTo(codes.length).filter((node) => codes[node] >= 0);
  for (const node of reached) {
    for (const other of across[node].filter((each) => filled[each] < 0)) {
      filled[other] = filled[node];
      reached.push(other);
    }
  }
  return filled;
}

/** The two ends of each side that lies between two groups. */
const bordersOf = (codes, layout) =>
  layout.across.flatMap((others, node) =>
    others.flatMap((other, side) =>
      other > node && codes[other] !== codes[node] ? [sideOf(layout, node, side)] : [],
    ),
  );

class Layers {
  constructor({ layers, colours, layout, patterns }) {
    this.all = layers.map((layer) => new (layer.groups ? GroupLayer : NumberLayer)(layer, colours));
    /** The groups whose borders and names stay under a number's colours. */
    this.bordered = this.all.find((layer) => layer.border);
    const codes = this.bordered && filledIn(this.bordered.codes, layout.across);
    this.borders = codes ? bordersOf(codes, layout) : [];
    this.pattern =
      patterns && new PatternLayer(patterns, this.in("Columns"), this.bordered, layout);
    if (patterns) this.all.unshift(this.pattern);
    this.all.forEach((layer, place) => (layer.place = place));
  }

  in(section) {
    return this.all.filter((layer) => layer.section === section);
  }

  column(name) {
    return this.in("Columns").find((layer) => layer.name === name);
  }
}
