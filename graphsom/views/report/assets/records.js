// The items or sequences, in the pages that records.py describes.

const [FOUND, END, FIELD] = ["\x1d", "\x1e", "\x1f"];

/** One item or sequence. Its line is taken apart only when it is shown. */
class Entry {
  constructor(page, at) {
    this.page = page;
    this.start = page.lastIndexOf(END, at) + 1;
    this.end = page.indexOf(END, this.start);
  }

  get notes() {
    return this.page.slice(this.start, this.page.indexOf(FOUND, this.start)).split(FIELD);
  }

  get error() {
    return parseFloat(this.page.slice(this.page.indexOf(FOUND, this.start) + 1, this.end));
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

  /** The entries of the first page. */
  some() {
    return this.#matching(new RegExp(`${FOUND}`, "g"), this.pages.slice(0, 1));
  }

  /** A node's items, the nearest first, or the sequences that visit it, the longest stay first. */
  async at(node) {
    const pages = this.pages.filter((page) => page.first <= node && node <= page.last);
    const inPlace = ` ${node}(?!\\d)[^${FOUND}${END}]*(?=${END})`;
    const found = await this.#matching(new RegExp(inPlace, "g"), pages);
    if (!this.ofSequences) return found;
    const timed = found.map((entry) => [entry.framesAt(node), entry]);
    return timed.sort((a, b) => b[0] - a[0]).map((pair) => pair[1]);
  }

  /** Those with this text in any field, in any letter case. One with just this id comes first. */
  async search(text) {
    const literal = text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
    const inNotes = new RegExp(`${literal}[^${FOUND}${END}]*${FOUND}`, "giu");
    const isId = new RegExp(`${literal}[${FIELD}${FOUND}]`, "yiu");
    const [exact, others] = [[], []];
    for (const entry of await this.#matching(inNotes, this.pages)) {
      isId.lastIndex = entry.start;
      (isId.test(entry.page) ? exact : others).push(entry);
    }
    return exact.concat(others);
  }

  async #matching(pattern, pages) {
    const found = [];
    for (const page of pages) {
      const text = await (page.text ??= unpack(page.holder));
      for (const match of text.matchAll(pattern)) found.push(new Entry(text, match.index));
    }
    return found;
  }
}
