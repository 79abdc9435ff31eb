// Finds records by field and by whole value. Each further word narrows the search.

const TERM = /(?:("[^"]*"|[^\s:"]+):)?("[^"]*"|\S+)/g;

const folded = (text) => text.normalize("NFC").toLowerCase();
const unquoted = (text) => text.replace(/^"(.*)"$/s, "$1");
const quoted = (text) => (/[\s:]/.test(text) ? `"${text}"` : text);

class Search {
  constructor(records) {
    this.records = records;
    // A label says more than an id that happens to be the same number.
    this.fields = [...records.fields.slice(1), records.ids];
  }

  /** The `rows`, and for each term how it was `read` and the `others` ways to read it. */
  find(query) {
    // A value may have spaces or a colon of its own.
    const asOne = this.#term({ value: query });
    const isOne = asOne.isWhole || !/[\s:"]/.test(query);
    const terms = isOne ? [asOne] : this.#parse(query).map((term) => this.#term(term));
    const rows = this.records.where((row) => terms.every((term) => term.test(row)));
    const withInstead = (term, text) => terms.map((each) => (each === term ? text : each.text));
    const others = terms.flatMap((term) =>
      term.others.map(({ text, name }) => ({ name, query: withInstead(term, text).join(" ") })),
    );
    return { rows, others, read: terms.map((term) => term.read).join(", and ") };
  }

  #named(name) {
    const isLabel = folded(name) === folded(this.records.labelColumn ?? "label");
    const own = this.fields.find((field) => folded(field.name) === folded(name));
    return own ?? (isLabel ? this.records.labels : undefined);
  }

  /** "genus:Vibrio" and "genus Vibrio" are both one term. */
  #parse(query) {
    const terms = [];
    for (const [text, name, value] of query.matchAll(TERM)) {
      const field = name && this.#named(unquoted(name));
      const before = terms.at(-1);
      const heading = before && !before.field && this.#named(before.value.replace(/:$/, ""));
      if (field) terms.push({ field, value: unquoted(value) });
      else if (heading) Object.assign(before, { field: heading, value: unquoted(text) });
      else terms.push({ value: unquoted(text) });
    }
    return terms;
  }

  /** A whole value of one field if there is any such, and otherwise a part of any field. */
  #term({ field, value }) {
    const [wanted, fields] = [folded(value), field ? [field] : this.fields];
    const among = (test) =>
      fields
        .map((each) => {
          each.folded ??= new Field({ texts: each.isNumber ? each.texts : each.texts.map(folded) });
          return { field: each, passes: each.folded.passing(test) };
        })
        .filter(({ passes }) => passes.includes(1));
    const found = (hits, read, others = []) => ({
      test: (row) => hits.some((hit) => hit.passes[hit.field.code(row)]),
      text: field ? spelled(field) : quoted(value),
      read,
      others,
    });
    const spelled = (each, text = value) => `${quoted(each.name)}:${quoted(text)}`;

    const [first, ...rest] = among((text) => text === wanted);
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
