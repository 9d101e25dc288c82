// The charts of the what-if component. The scripts of this directory are joined into one module.
const NEGATIVE = "#0072B2", POSITIVE = "#D55E00", BRAND = "#1490A6", GREY = "#8A96A0";
const WIDTH = 360, HEIGHT = 225, LEFT = 50, RIGHT = 346, TOP = 10, BOTTOM = 185;
const toX = (fraction) => +(LEFT + fraction * (RIGHT - LEFT)).toFixed(1);
const toY = (fraction) => +(BOTTOM - fraction * (BOTTOM - TOP)).toFixed(1);
const TICKS = [0, 0.25, 0.5, 0.75, 1];
const formatTick = (fraction) => `${100 * fraction}%`;

function drawAxes(xTitle, yTitle, formatX, formatY) {
  const ticks = TICKS.map(
    (tick) => `<path d="M${LEFT} ${toY(tick)}H${RIGHT}" stroke="${GREY}" opacity=".25"/>
      <text x="${LEFT - 6}" y="${toY(tick) + 4}" text-anchor="end">${formatY(tick)}</text>
      <text x="${toX(tick)}" y="${BOTTOM + 16}" text-anchor="middle">${formatX(tick)}</text>`,
  );
  return `<g fill="currentColor" font-size="11" opacity=".8">${ticks.join("")}
    <text x="${toX(0.5)}" y="${HEIGHT - 6}" text-anchor="middle">${xTitle}</text>
    <text transform="translate(10 ${toY(0.5)}) rotate(-90)" text-anchor="middle">${yTitle}</text></g>`;
}

function drawLine(points, colour, width, dash = "none") {
  const known = points.filter(([, y]) => Number.isFinite(y)).map(([x, y]) => `${toX(x)},${toY(y)}`);
  return `<polyline points="${known.join(" ")}" fill="none" stroke="${colour}" stroke-width="${width}" stroke-dasharray="${dash}"/>`;
}

const drawDot = (x, y, colour) => `<circle cx="${toX(x)}" cy="${toY(y)}" r="4.5" fill="${colour}"/>`;
const drawRing = (x, y) => `<circle cx="${toX(x)}" cy="${toY(y)}" r="6.5" fill="none" stroke="currentColor" stroke-width="1.5"/>`;
const drawEstimate = (x, [value, low, high], colour) => drawLine([[x, low], [x, high]], colour, 3) + drawDot(x, value, colour);

function drawThresholds(points, pinned) {
  const [first, second] = points.map((point) => point.threshold);
  const zone = second > first
    ? `<rect x="${toX(first)}" y="${TOP}" width="${toX(second) - toX(first)}" height="${BOTTOM - TOP}" fill="${GREY}" opacity=".2"/>`
    : "";
  const drawAll = (rows, dash) =>
    rows.filter((row) => row.threshold !== null).map((row) => drawLine([[row.threshold, 0], [row.threshold, 1]], "currentColor", 1, dash));
  return zone + drawAll(points, "none").join("") + drawAll(pinned, "2 3").join("");
}

const drawCurves = (rows, getPredictiveValue) =>
  drawAxes("Threshold", "", String, formatTick) +
  drawLine(rows.map((row) => [row.threshold, getPredictiveValue(row, "ppv")]), "#E69F00", 1.5, "4 3") +
  drawLine(rows.map((row) => [row.threshold, getPredictiveValue(row, "npv")]), "#56B4E9", 1.5, "4 3") +
  drawLine(rows.map((row) => [row.threshold, row.sensitivity[0]]), POSITIVE, 2.2) +
  drawLine(rows.map((row) => [row.threshold, row.specificity[0]]), NEGATIVE, 2.2);

const drawCurveMarkers = (points, pinned) =>
  drawThresholds(points, pinned) +
  points
    .filter((point) => point.threshold !== null)
    .map((point) => drawEstimate(point.threshold, point.sensitivity, POSITIVE) + drawEstimate(point.threshold, point.specificity, NEGATIVE))
    .join("");

const drawRoc = (roc) =>
  drawAxes("False positive rate", "Sensitivity", formatTick, formatTick) + drawLine([[0, 0], [1, 1]], GREY, 1, "4 3") + drawLine(roc, BRAND, 2.2);

function drawRocMarkers(points, pinned) {
  const drawMarker = ({ sensitivity: [y, bottom, top], specificity }) => {
    const [x, right, left] = specificity.map((value) => 1 - value);
    return drawLine([[left, y], [right, y]], POSITIVE, 1.5) + drawLine([[x, bottom], [x, top]], POSITIVE, 1.5) + drawDot(x, y, POSITIVE);
  };
  return pinned.map((point) => drawRing(1 - point.specificity[0], point.sensitivity[0])).join("") + points.map(drawMarker).join("");
}

function drawHistogram(histogram) {
  const step = Math.max(...histogram.flat(), 4) / 4, unit = 10 ** Math.floor(Math.log10(step));
  const maximum = 4 * unit * Math.ceil(step / unit), width = (RIGHT - LEFT) / histogram[0].length;
  const drawBars = (counts, colour) =>
    counts.map((count, index) => `<rect x="${LEFT + index * width}" y="${toY(count / maximum)}" width="${width - 1}"
      height="${BOTTOM - toY(count / maximum)}" fill="${colour}" opacity=".65"/>`).join("");
  const formatSampleCount = (tick) => (tick * maximum).toLocaleString("en", { notation: "compact" });
  return drawAxes("Probability", "Samples", String, formatSampleCount) + drawBars(histogram[0], NEGATIVE) + drawBars(histogram[1], POSITIVE);
}

// The symbols differ in shape as well as in colour. Each fills a square of 8 units.
const SYMBOLS = {
  found: `<circle cx="4" cy="4" r="3.2" fill="${POSITIVE}"/>`,
  unsureCase: `<circle cx="4" cy="4" r="2.6" fill="none" stroke="${POSITIVE}" stroke-width="1.1"/>`,
  missed: `<path d="M1.3 1.3l5.4 5.4m0-5.4l-5.4 5.4" stroke="${POSITIVE}" stroke-width="1.5"/>`,
  recalled: `<path d="M4 .4L7.6 4L4 7.6L.4 4z" fill="${NEGATIVE}"/>`,
  unsureOther: `<path d="M4 1L7 4L4 7L1 4z" fill="none" stroke="${NEGATIVE}"/>`,
  cleared: `<circle cx="4" cy="4" r="2.8" fill="${GREY}" opacity=".4"/>`,
};
const PER_ROW = 50;

const definePatterns = () =>
  `<defs>${Object.entries(SYMBOLS).map(([name, shape]) => `<pattern id="${name}" width="8" height="8" patternUnits="userSpaceOnUse">${shape}</pattern>`).join("")}</defs>`;

// One patterned outline for each outcome, since a thousand elements are too slow to repaint.
function drawPeople(counts, peoplePerSymbol) {
  let total = 0;
  return Object.entries(counts).map(([name, count]) => {
    const [[x0, y0], [x1, y1]] = [total, (total += count)]
      .map((people) => Math.round(people / peoplePerSymbol))
      .map((index) => [8 * (index % PER_ROW), 8 * Math.floor(index / PER_ROW)]);
    const outline = y0 === y1 ? `H${x1}v8H${x0}` : `H${8 * PER_ROW}V${y1}H${x1}v8H0V${y0 + 8}H${x0}`;
    return `<path d="M${x0} ${y0}${outline}z" fill="url(#${name})"/>`;
  }).join("");
}
