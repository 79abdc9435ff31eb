// Finds records and nodes by field and by whole value. Each further word narrows the search.

const TERM = /(?:("[^"]*"|[^\s:"]+):)?("[^"]*"|\S+)/g;

const folded = (text) => text.normalize("NFC").toLowerCase();
const unquoted = (text) => text.replace(/^"(.*)"$/s, "$1");
const quoted = (text) => (/[\s:]/.test(text) ? `"${text}"` : text);

class Search {
  constructor({ records, layers, layout }) {
    Object.assign(this, { records, nodes: upTo(layout.centres.length) });
    // A label says more than an id that happens to be the same number.
    this.fields = records ? [...records.fields.slice(1), records.ids] : [];
    const ofNodes = (name, texts) =>
      new Field({ name, texts: texts.map((text) => String(text ?? "")), ofNodes: true });
    const groups = layers.in("Map").filter((layer) => layer.groups && !layer.ofStates);
    /** These have a text for each node. They are searched by name, but for named clusters. */
    this.ofNodes = [
      ofNodes("node", this.nodes),
      ...groups.map(({ name, texts }) => ofNodes(name.toLowerCase(), texts)),
    ];
    const isNamed = ({ name, texts }) => name === "cluster" && texts.some((text) => isNaN(text));
    this.unnamed = [...this.fields, ...this.ofNodes.filter(isNamed)];
  }

  /**
   * The `rows` or, if the query is about nodes alone, the `nodes`. Also how the query was `read`,
   * and the `others` ways to read it.
   */
  find(query) {
    // A value may have spaces or a colon of its own.
    const asOne = this.#term({ value: query });
    const isOne = asOne.isWhole || !/[\s:"]/.test(query);
    const terms = isOne ? [asOne] : this.#parse(query).map((term) => this.#term(term));
    const passing = (ofNodes) => {
      const own = terms.filter((term) => term.ofNodes === ofNodes);
      return (place) => own.every((term) => term.test(place));
    };
    const found = { nodes: this.nodes.filter(passing(true)) };
    if (terms.some((term) => !term.ofNodes)) {
      const isChosen = terms.some((term) => term.ofNodes) && this.nodes.map(passing(true));
      const rows = isChosen ? this.records.on(isChosen) : upTo(this.records.listed);
      Object.assign(found, { rows: rows.filter(passing(false)), nodes: undefined });
    }
    const withInstead = (term, text) => terms.map((each) => (each === term ? text : each.text));
    const others = terms.flatMap((term) =>
      term.others.map(({ text, name }) => ({ name, query: withInstead(term, text).join(" ") })),
    );
    return { ...found, others, read: terms.map((term) => term.read).join(", and ") };
  }

  /** The user's own columns come first. */
  named(name) {
    const isIt = (own) => own !== undefined && folded(own) === folded(name);
    const { records } = this;
    const roles = { label: records?.labels, id: records?.ids, sequence: records?.ids };
    const role = Object.keys(roles).find((each) => roles[each] && isIt(records.nameOf(each)));
    const among = (fields) => fields.find((field) => isIt(field.name));
    return among(this.fields) ?? roles[role] ?? among(this.ofNodes);
  }

  /** "genus:Vibrio" and "genus Vibrio" are both one term. */
  #parse(query) {
    const terms = [];
    for (const [text, name, value] of query.matchAll(TERM)) {
      const field = name && this.named(unquoted(name));
      const before = terms.at(-1);
      const heading = before && !before.field && this.named(before.value.replace(/:$/, ""));
      if (field) terms.push({ field, value: unquoted(value) });
      else if (heading) Object.assign(before, { field: heading, value: unquoted(text) });
      else terms.push({ value: unquoted(text) });
    }
    return terms;
  }

  /** A whole value of one field if there is any such, and otherwise a part of any field. */
  #term({ field, value }) {
    const wanted = folded(value);
    const among = (test, fields = this.records ? this.fields : this.unnamed) =>
      (field ? [field] : fields)
        .map((each) => {
          each.folded ??= new Field({ texts: each.isNumber ? each.texts : each.texts.map(folded) });
          return { field: each, passes: each.folded.passing(test) };
        })
        .filter(({ passes }) => passes.includes(1));
    const found = (hits, read, others = []) => ({
      ofNodes: Boolean((field ?? hits[0]?.field)?.ofNodes || !this.records),
      test: (place) => hits.some((hit) => hit.passes[hit.field.code(place)]),
      text: field ? spelled(field) : quoted(value),
      read,
      others,
    });
    const spelled = (each, text = value) => `${quoted(each.name)}:${quoted(text)}`;

    const [first, ...rest] = among((text) => text === wanted, this.unnamed);
    if (first) {
      const others = rest.map((hit) => ({
        name: `${hit.field.name} is ${value}`,
        text: spelled(hit.field),
      }));
      const part = `*${value}*`;
      if (
        !value.includes("*") &&
        among((text) => text !== wanted && text.includes(wanted)).length
      ) {
        others.push({
          name: `contains ${value}`,
          text: field ? spelled(field, part) : quoted(part),
        });
      }
      return { ...found([first], `${first.field.name} is “${value}”`, others), isWhole: true };
    }
    const where = field?.name ?? "any field";
    if (wanted.includes("*")) {
      return found(among(wildcard(wanted)), `${where} is like “${value}”`);
    }
    if (field) return found([], `${where} is “${value}”`);
    const hits = among((text) => text.includes(wanted));
    return found(hits, `${where} contains “${value}”`);
  }
}

/** A test for text in which each * stands for anything. */
function wildcard(pattern) {
  const [first, ...parts] = pattern.split("*");
  const last = parts.pop();
  return (text) => {
    if (!text.startsWith(first)) return false;
    let at = first.length;
    for (const part of parts) {
      if ((at = text.indexOf(part, at)) < 0) return false;
      at += part.length;
    }
    return text.endsWith(last) && text.length - last.length >= at;
  };
}
