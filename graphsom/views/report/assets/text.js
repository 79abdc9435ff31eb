// Elements and numbers. page.html joins the scripts into one module, of which this is the first.

/** A new element. Strings among its children become text, never markup. */
function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.flat().filter((child) => child || child === 0));
  return made;
}

const byId = (id) => document.getElementById(id);
const quiet = (text) => element("p", { className: "quiet" }, text);
const whole = (number) => number.toLocaleString("en");
const counted = (number, noun) => `${whole(number)} ${noun}${number === 1 ? "" : "s"}`;
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

/** Three significant digits, or as many as tell apart values that span `extent`. */
function figure(value, extent = Math.abs(value)) {
  if (Number.isInteger(value) && Math.abs(value) < 1e12) return whole(value);
  const power = Math.floor(Math.log10(Math.min(extent || Infinity, Math.abs(value))));
  if (power < -6 || power >= 12) return value.toExponential(2);
  return value.toLocaleString("en", { maximumFractionDigits: Math.max(0, 2 - power) });
}

/** The text in an element that page.py packed. */
function unpack(holder) {
  const letters = atob(holder.textContent);
  const bytes = new Uint8Array(letters.length);
  for (let at = 0; at < bytes.length; at++) bytes[at] = letters.charCodeAt(at);
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  return new Response(stream).text();
}
