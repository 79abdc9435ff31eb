// What the map can be coloured by: a number or a group for each node, as layers.py gives them.

function rampLegend(ramp, low, high) {
  const bar = element("div", { className: "ramp" });
  bar.style.background = `linear-gradient(to right, ${ramp.join()})`;
  return [
    bar,
    element("div", { className: "ends" }, element("span", {}, low), element("span", {}, high)),
  ];
}

class NumberLayer {
  constructor(layer, colours) {
    Object.assign(this, layer, { colours, marks: [] });
    const known = layer.values.filter((value) => value !== null);
    this.low = known.reduce((a, b) => Math.min(a, b), Infinity);
    this.high = known.reduce((a, b) => Math.max(a, b), -Infinity);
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
    if (this.low > this.high) return [];
    const ramp = this.colours.values.map((colour) => paled(colour, paleness));
    return rampLegend(ramp, this.#format(this.low), this.#format(this.high));
  }

  #format(value) {
    if (this.dates) return new Date(value).toISOString().slice(0, 16).replace("T", " ");
    return figure(value, this.high - this.low);
  }
}

class GroupLayer {
  constructor(layer, colours) {
    Object.assign(this, layer, { colours });
    this.marks = layer.spots.map(([node, room]) => {
      const { mark, ink } = layer.groups[layer.codes[node]];
      return { node, room, text: mark, ink };
    });
  }

  fill(node) {
    return this.groups[this.codes[node]]?.colour ?? this.colours.empty;
  }

  text(node) {
    return this.texts[node] ?? "none";
  }

  legend(paleness) {
    const blank = this.codes.includes(-1) ? [{ name: "none", colour: this.colours.empty }] : [];
    const entries = [...this.groups, ...blank].map(({ name, mark, colour, ink }) => {
      const swatch = element(
        "span",
        { className: "swatch" },
        mark && mark !== name ? mark : "\u00a0",
      );
      Object.assign(swatch.style, {
        background: paled(colour, paleness),
        color: paleness ? "" : ink,
      });
      return element("li", {}, swatch, element("span", {}, name));
    });
    return [element("ul", {}, entries)];
  }
}

/** The menu of layers. */
class LayerMenu {
  constructor({ layers, colours }, onChange) {
    this.all = layers.map((layer) => new (layer.groups ? GroupLayer : NumberLayer)(layer, colours));
    this.select = Object.assign(byId("layer"), { onchange: onChange });
    for (const label of new Set(layers.map((layer) => layer.section))) {
      const options = this.in(label).map((layer) => element("option", {}, layer.name));
      this.select.append(element("optgroup", { label }, options));
    }
  }

  get chosen() {
    return this.all[this.select.selectedIndex];
  }

  in(section) {
    return this.all.filter((layer) => layer.section === section);
  }
}
