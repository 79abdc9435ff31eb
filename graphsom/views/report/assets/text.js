// Elements, numbers and files. page.html joins the scripts into one module, of which this is the
// first.

/** A new element. Strings among its children become text, never markup. */
function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.flat(Infinity).filter((child) => child || child === 0));
  return made;
}

/** The same in SVG. */
function shape(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

const FONT = "system-ui, sans-serif";
const FAINT_INK = "#5b6575";

const byId = (id) => document.getElementById(id);
const quiet = (text) => element("p", { className: "quiet" }, text);
const button = (words, onclick, className = "") => element("button", { className, onclick }, words);
const whole = (number) => FORMATS[0].format(number);
const counted = (number, noun) => `${whole(number)} ${noun}${number === 1 ? "" : "s"}`;
const percent = (share) => `${figure(Number((100 * share).toPrecision(2)))}%`;
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const upTo = (count) => Array.from({ length: count }, (_, at) => at);
const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);
const least = (numbers) => numbers.reduce((a, b) => Math.min(a, b), Infinity);
const greatest = (numbers) => numbers.reduce((a, b) => Math.max(a, b), -Infinity);
const distance = ([x0, y0], [x1, y1]) => Math.hypot(x1 - x0, y1 - y0);
const isPicking = (key) => key === "Enter" || key === " ";
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const isAdding = (event) => event.shiftKey || event.ctrlKey || event.metaKey;
const same = (one, other) => JSON.stringify(one) === JSON.stringify(other);

const FORMATS = upTo(9).map(
  (digits) => new Intl.NumberFormat("en", { maximumFractionDigits: digits }),
);

/** Three significant digits, or as many as tell apart values that span `extent`. */
function figure(value, extent = Math.abs(value)) {
  if (Number.isNaN(value)) return "none";
  if (Number.isInteger(value) && Math.abs(value) < 1e12) return whole(value);
  const power = Math.floor(Math.log10(Math.min(extent || Infinity, Math.abs(value))));
  if (power < -6 || power >= 12) return value.toExponential(2);
  return FORMATS[Math.max(0, 2 - power)].format(value);
}

/** The place of the last of some rising numbers that is at most `value`, or else 0. */
function placeAmong(rising, value) {
  let [low, high] = [0, rising.length];
  while (high - low > 1) {
    const middle = (low + high) >>> 1;
    if (rising[middle] <= value) low = middle;
    else high = middle;
  }
  return low;
}

/** A colour mixed with white. */
function paled(colour, share) {
  const channels = [1, 3, 5].map((at) => parseInt(colour.slice(at, at + 2), 16));
  return `rgb(${channels.map((value) => Math.round(value + (255 - value) * share)).join()})`;
}

/** The colour at a level from 0 to 1. */
const shade = (ramp, level) => ramp[Math.round(clamp(level, 0, 1) * (ramp.length - 1))];

/** Sizes a canvas, and gives its context, which draws in the page's pixels. */
function contextOf(canvas, width, height, ratio = devicePixelRatio) {
  Object.assign(canvas, { width: width * ratio, height: height * ratio });
  const context = canvas.getContext("2d");
  context.scale(ratio, ratio);
  return Object.assign(context, { font: `11px ${FONT}`, textBaseline: "middle" });
}

const RULER = document.createElement("canvas").getContext("2d");

const widthOf = (text, font) => Object.assign(RULER, { font }).measureText(text).width;

/** The lines of a text that is broken to a width: between words, or else within one. */
function wrapped(text, font, width, most = 6) {
  const lines = [""];
  for (const word of text.slice(0, 1000).split(/(?<=[\s_/])/)) {
    for (const part of widthOf(word.trimEnd(), font) > width ? [...word] : [word]) {
      const fits = widthOf((lines.at(-1) + part).trimEnd(), font) <= width;
      if (fits || !lines.at(-1)) lines[lines.length - 1] += part;
      else lines.push(part);
    }
  }
  if (lines.length > most) lines[most - 1] = `${lines[most - 1].trimEnd().slice(0, -1)}…`;
  return lines.slice(0, most).map((line) => line.trimEnd());
}

const LONGEST_FILE_NAME = 72;

/** The file is named by the page's title and some words. A long name ends in a checksum. */
function download(words, extension, blob) {
  const text = [document.title, ...words].filter(Boolean).join(" ");
  let letters = [...text.replace(/[^\p{L}\p{M}\d]+/gu, "-").replace(/^-|-$/g, "")];
  if (letters.length > LONGEST_FILE_NAME) {
    const checksum = letters.reduce(
      (all, letter) => (31 * all + letter.codePointAt()) % 36 ** 5,
      0,
    );
    letters = [...letters.slice(0, LONGEST_FILE_NAME - 6), "-", checksum.toString(36)];
  }
  const href = URL.createObjectURL(blob);
  element("a", { href, download: `${letters.join("")}.${extension}` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

const PARTS = document.querySelectorAll("script.part");

/** What packing.py set apart under this reference: JSON, or a typed array. */
function unpack(reference) {
  return reference && (reference.unpacked ??= unpackAnew(reference));
}

async function unpackAnew({ part, type }) {
  const zipped = new Blob([fromBase64(PARTS[part].textContent)]);
  const response = new Response(zipped.stream().pipeThrough(new DecompressionStream("gzip")));
  if (!type) return response.json();
  const planes = new Uint8Array(await response.arrayBuffer());
  const [bytes, size] = [new Uint8Array(planes.length), window[type].BYTES_PER_ELEMENT];
  for (let plane = 0, from = 0; plane < size; plane++) {
    for (let to = plane; to < bytes.length; to += size) bytes[to] = planes[from++];
  }
  return new window[type](bytes.buffer);
}

function fromBase64(text) {
  if (Uint8Array.fromBase64) return Uint8Array.fromBase64(text);
  const letters = atob(text);
  const bytes = new Uint8Array(letters.length);
  for (let at = 0; at < bytes.length; at++) bytes[at] = letters.charCodeAt(at);
  return bytes;
}

/** A copy of an object in which the references among its own values are unpacked. */
async function unpacked(object) {
  if (!object) return object;
  const own = async ([name, value]) => [name, value?.part >= 0 ? await unpack(value) : value];
  return Object.fromEntries(await Promise.all(Object.entries(object).map(own)));
}
