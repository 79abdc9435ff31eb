// The items or sequences, in the pages that records.py describes.

const [FOUND, END, FIELD] = ["\x1d", "\x1e", "\x1f"];
const SAMPLE = 40;

/** One item or sequence. Its line is taken apart only when it is shown. */
class Entry {
  constructor(page, at) {
    this.page = page;
    this.start = page.lastIndexOf(END, at) + 1;
    this.middle = page.indexOf(FOUND, this.start);
    this.end = page.indexOf(END, this.middle);
  }

  get notes() {
    return this.page.slice(this.start, this.middle).split(FIELD);
  }

  get error() {
    return parseFloat(this.page.slice(this.middle + 1, this.end));
  }

  /** `[node, frames]` for each stay in turn. */
  get stays() {
    const place = this.page.slice(this.page.lastIndexOf(FIELD, this.end) + 2, this.end);
    return place.split(" ").map((stay) => {
      const [node, frames = 1] = stay.split("*");
      return [Number(node), Number(frames)];
    });
  }

  framesAt(node) {
    return this.stays.reduce((sum, stay) => sum + (stay[0] === node ? stay[1] : 0), 0);
  }
}

class Records {
  constructor(about) {
    Object.assign(this, about);
    this.ofSequences = about.noun === "sequence";
    this.labelled = about.fields[1] === "label";
    this.pages = [...document.querySelectorAll("[data-first-node]")].map((holder) => ({
      holder,
      first: Number(holder.dataset.firstNode),
      last: Number(holder.dataset.lastNode),
    }));
  }

  /** A few entries to begin with, from all over the first page. */
  async some() {
    const all = await this.#matching(this.pages.slice(0, 1), { found: /./gs });
    return all.filter((_, at) => at % Math.ceil(all.length / SAMPLE) === 0);
  }

  /** A node's items, the nearest first, or the sequences that visit it, the longest stay first. */
  async at(node) {
    const pages = this.pages.filter((page) => page.first <= node && node <= page.last);
    const entries = await this.#matching(pages, { found: new RegExp(` ${node}(?!\\d)`, "g") });
    if (!this.ofSequences) return entries;
    const timed = entries.map((entry) => [entry.framesAt(node), entry]);
    return timed.sort((a, b) => b[0] - a[0]).map((pair) => pair[1]);
  }

  /** Those with this text in any field, in any letter case. One with just this id comes first. */
  async search(text) {
    const literal = text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
    const isId = new RegExp(`${literal}[${FIELD}${FOUND}]`, "yiu");
    const [exact, others] = [[], []];
    for (const entry of await this.#matching(this.pages, { notes: new RegExp(literal, "giu") })) {
      isId.lastIndex = entry.start;
      (isId.test(entry.page) ? exact : others).push(entry);
    }
    return exact.concat(others);
  }

  /** The entries with a match of `notes` before FOUND, or else of `found` from there on. */
  async #matching(pages, { notes, found }) {
    const [entries, pattern] = [[], notes ?? found];
    for (const page of pages) {
      const text = await (page.text ??= unpack(page.holder));
      for (let match; (match = pattern.exec(text));) {
        const entry = new Entry(text, match.index);
        const inNotes = match.index < entry.middle;
        if (inNotes === Boolean(notes)) entries.push(entry);
        pattern.lastIndex = inNotes && found ? entry.middle : entry.end + 1;
      }
    }
    return entries;
  }
}
