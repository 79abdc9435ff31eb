// The map or the timeline as a file that stands by itself: under a title, and beside its legend.

const FIGURE = { margin: 24, column: 290, line: 20, ratio: 2 };
const LEGEND_FONT = `12px ${FONT}`;

/** `describe()` gives what `saveFigure` takes. The buttons are `id` for PNG and `id-svg`. */
function wireSaving(id, ink, describe) {
  byId(id).onclick = () => saveFigure("png", describe(), ink);
  byId(`${id}-svg`).onclick = () => saveFigure("svg", describe(), ink);
}

/** `draw(context)` fills a picture of a `size`. `words` name the file. */
function saveFigure(format, { words, subtitle, selection, legend, size, draw }, ink) {
  const [{ margin, column, line, ratio }, [width, height]] = [FIGURE, size];
  const rows = legendRows(legend);
  const inColumn = Math.max(Math.floor(height / line), Math.ceil(rows.length / 4), 12);
  const wholeWidth = Math.max(760, width + 2 * margin + Math.ceil(rows.length / inColumn) * column);
  const titles = [
    [document.title, `bold 20px ${FONT}`],
    [subtitle, `13px ${FONT}`],
    [selection ? `Selected: ${selection.caption}.` : "", `13px ${FONT}`],
  ].flatMap(([text, font]) =>
    text ? wrapped(text, font, wholeWidth - 2 * margin).map((own) => [own, font]) : [],
  );
  const top = 36 + 21 * titles.length;
  const wholeHeight = top + Math.max(height, Math.min(rows.length, inColumn) * line) + margin;

  const canvas = element("canvas", {});
  const context =
    format === "svg"
      ? new SvgContext(wholeWidth, wholeHeight)
      : contextOf(canvas, wholeWidth, wholeHeight, ratio);
  const at = (x, y, drawThere) => {
    context.save();
    context.translate(x, y);
    drawThere();
    context.restore();
  };
  context.fillStyle = "white";
  context.fillRect(0, 0, wholeWidth, wholeHeight);
  titles.forEach(([text, font], place) => {
    Object.assign(context, { fillStyle: ink, font });
    context.fillText(text, margin, 32 + 21 * place);
  });
  at(margin, top, () => {
    context.beginPath();
    context.roundRect(0, 0, width, height, 0);
    context.clip();
    draw(context);
  });
  rows.forEach((row, place) => {
    const x = width + 2 * margin + Math.floor(place / inColumn) * column;
    const y = top + ((place % inColumn) + 0.5) * line;
    at(x, y, () => drawLegendRow(context, row, column - margin, ink));
  });
  const save = (blob) => download(words, format, blob);
  if (format === "svg") save(context.toBlob());
  else canvas.toBlob(save);
}

/** The parts of a legend, as legend.js describes them, line by line. */
function legendRows(legend) {
  const lines = (text, indent) => wrapped(text, LEGEND_FONT, FIGURE.column - indent);
  const ofEntry = (entry) => {
    const [name, ...rest] = lines(entry.name, entry.size ? 115 : 60);
    return [{ ...entry, name }, ...rest.map((more) => ({ name: more, isIndented: true }))];
  };
  return legend.flatMap(({ title, note, ramp, ends, entries = [] }, at) => [
    ...(at ? [{}] : []),
    ...(title ? lines(title, 60).map((name) => ({ name, isTitle: true })) : []),
    ...(note ? lines(note, 30).map((name) => ({ name })) : []),
    ...(ramp ? [{ ramp }, { name: ends[0], size: ends[1] }] : []),
    ...entries.flatMap(ofEntry),
  ]);
}

function drawLegendRow(context, row, width, ink) {
  const { name, size, isTitle, isIndented, ramp, colour, mark, isLine, isDashed } = row;
  ramp?.forEach((step, at) => {
    context.fillStyle = step;
    context.fillRect((at * width) / ramp.length, -4, width / ramp.length + 0.5, 13);
  });
  if (colour) context.fillStyle = colour;
  if (isDashed) for (const x of [0, 9, 18]) context.fillRect(x, -1.5, 6, 3);
  else if (colour) context.fillRect(0, isLine ? -1.5 : -8, 24, isLine ? 3 : 16);
  Object.assign(context, { fillStyle: ink, font: `${isTitle ? "bold " : ""}${LEGEND_FONT}` });
  if (name) context.fillText(name, colour || isIndented ? 31 : 0, 0);
  context.textAlign = "right";
  if (size) context.fillText(size, width, 0);
  Object.assign(context, { textAlign: "center", fillStyle: row.ink ?? ink, font: `10px ${FONT}` });
  if (mark) context.fillText(mark, 12, 0.5);
}
