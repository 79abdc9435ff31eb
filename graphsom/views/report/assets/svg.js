// Stands in for a canvas's context, as far as this page uses one, and writes what is drawn as SVG.

const SAVED_SETTINGS = ["fillStyle", "strokeStyle", "lineWidth", "lineCap", "lineJoin", "font"];
const NOT_IN_XML = /[^\t\n\r\x20-\ud7ff\ue000-\ufffd\u{10000}-\u{10ffff}]/gu;

const rounded = (...numbers) => numbers.map((number) => Math.round(100 * number) / 100).join(" ");

class SvgContext {
  fillStyle = "black";
  strokeStyle = "black";
  lineWidth = 1;
  lineCap = "butt";
  lineJoin = "miter";
  globalAlpha = 1;
  font = `11px ${FONT}`;
  textAlign = "left";
  dashes = [];
  #path = "";
  #saved = [];
  #clips = 0;

  constructor(width, height) {
    /** What is drawn goes into `group`, which each transformation and clip nests deeper. */
    this.root = this.group = shape("svg", { width, height, viewBox: `0 0 ${width} ${height}` });
  }

  toBlob() {
    return new Blob([new XMLSerializer().serializeToString(this.root)], { type: "image/svg+xml" });
  }

  save() {
    const names = [...SAVED_SETTINGS, "textAlign", "globalAlpha", "dashes", "group"];
    this.#saved.push(Object.fromEntries(names.map((name) => [name, this[name]])));
  }

  restore() {
    Object.assign(this, this.#saved.pop());
  }

  translate(x, y) {
    this.group = this.#add("g", { transform: `translate(${rounded(x, y)})` });
  }

  rotate(angle) {
    this.group = this.#add("g", { transform: `rotate(${rounded((angle * 180) / Math.PI)})` });
  }

  clip() {
    const id = `clip${this.#clips++}`;
    this.#add("clipPath", { id }, shape("path", { d: this.#path }));
    this.group = this.#add("g", { "clip-path": `url(#${id})` });
  }

  setLineDash(dashes) {
    this.dashes = dashes;
  }

  beginPath() {
    this.#path = "";
  }

  moveTo(x, y) {
    this.#path += `M${rounded(x, y)}`;
  }

  lineTo(x, y) {
    this.#path += `${this.#path ? "L" : "M"}${rounded(x, y)}`;
  }

  closePath() {
    this.#path += "Z";
  }

  /** Only whole circles are drawn. */
  arc(x, y, radius) {
    this.roundRect(x - radius, y - radius, 2 * radius, 2 * radius, radius);
  }

  roundRect(x, y, width, height, radius) {
    const r = Math.min(radius, width / 2, height / 2);
    const corner = (dx, dy) => `a${rounded(r, r, 0, 0, 1, dx * r, dy * r)}`;
    const [across, down] = [width - 2 * r, height - 2 * r];
    this.moveTo(x + r, y);
    this.#path += `h${rounded(across)}${corner(1, 1)}v${rounded(down)}${corner(-1, 1)}`;
    this.#path += `h${rounded(-across)}${corner(-1, -1)}v${rounded(-down)}${corner(1, -1)}Z`;
  }

  fill() {
    if (this.#path) this.#add("path", { d: this.#path, ...this.#paint("fill") });
  }

  stroke() {
    if (!this.#path) return;
    this.#add("path", {
      d: this.#path,
      fill: "none",
      ...this.#paint("stroke"),
      "stroke-width": rounded(this.lineWidth),
      "stroke-linecap": this.lineCap,
      "stroke-linejoin": this.lineJoin,
      ...(this.dashes.length && { "stroke-dasharray": rounded(...this.dashes) }),
    });
  }

  fillRect(...place) {
    this.#add("rect", { ...SvgContext.#rectangle(place), ...this.#paint("fill") });
  }

  /**
   * The canvas centres text on its height. Editors ignore `dominant-baseline`, so it is shifted.
   */
  fillText(text, x, y) {
    const size = Number(this.font.match(/([\d.]+)px/)[1]);
    const attributes = {
      x: rounded(x),
      y: rounded(y + 0.33 * size),
      "font-family": FONT,
      "font-size": rounded(size),
      "font-weight": this.font.startsWith("bold") ? "bold" : "normal",
      "text-anchor": { center: "middle", right: "end" }[this.textAlign] ?? "start",
      ...this.#paint("fill"),
    };
    this.#add("text", attributes, String(text).replace(NOT_IN_XML, "\ufffd"));
  }

  drawImage(canvas, ...place) {
    this.#add("image", {
      ...SvgContext.#rectangle(place),
      preserveAspectRatio: "none",
      style: "image-rendering: pixelated",
      opacity: this.globalAlpha,
    }).setAttributeNS("http://www.w3.org/1999/xlink", "xlink:href", canvas.toDataURL());
  }

  static #rectangle(place) {
    const [x, y, width, height] = place.map((number) => rounded(number));
    return { x, y, width, height };
  }

  #paint(part) {
    const opacity = this.globalAlpha < 1 && { opacity: rounded(this.globalAlpha) };
    return { [part]: this[`${part}Style`], ...opacity };
  }

  #add(...what) {
    return this.group.appendChild(shape(...what));
  }
}
