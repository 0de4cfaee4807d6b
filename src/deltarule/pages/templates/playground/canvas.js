// Drawing on a canvas: colours, numbers, axes, points and maps.

const $ = (selector, within = document) => within.querySelector(selector);
const $$ = (selector, within = document) => [...within.querySelectorAll(selector)];

// Text goes in as text, never as markup.
function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

const colours = {};

function readColours() {
  const style = getComputedStyle(document.documentElement);
  const read = (name) => style.getPropertyValue(`--${name}`).trim();
  for (const name of ["card", "edge", "line", "text", "muted", "accent"]) colours[name] = read(name);
  colours.classes = Array.from({ length: 10 }, (_, c) => read(`c${c}`));
  colours.rgb = colours.classes.map((hex) => [1, 3, 5].map((at) => parseInt(hex.slice(at, at + 2), 16)));
}

const classColour = (c) => colours.classes[c % colours.classes.length];
const signColour = (value) => `rgb(${colours.rgb[+(value > 0)].join(" ")} / ${Math.abs(value)})`;

function brief(value, digits = 3) {
  if (!Number.isFinite(value)) return "overflow";
  const size = Math.abs(value);
  if (size && (size < 1e-3 || size >= 1e7)) return value.toExponential(digits - 1).replace(/\.?0*e\+?/, "e");
  return Number(value.toPrecision(digits)).toLocaleString("en", { maximumFractionDigits: 9 });
}

function extentOf(values) {
  let [low, high] = [Infinity, -Infinity];
  for (const value of values) {
    if (Number.isFinite(value)) [low, high] = [Math.min(low, value), Math.max(high, value)];
  }
  return low <= high ? [low, high] : [0, 1];
}

function widened([low, high], share) {
  const margin = share * (high - low) || Math.abs(high) * 1e-6 || 1;
  return [low - margin, high + margin];
}

// Cleared, and as sharp as the screen.
function blank(canvas) {
  const [width, height] = [canvas.clientWidth, canvas.clientHeight];
  const [across, down] = [width, height].map((size) => Math.round(size * devicePixelRatio));
  if (canvas.width !== across || canvas.height !== down) Object.assign(canvas, { width: across, height: down });
  const pen = canvas.getContext("2d");
  pen.reset();
  pen.scale(devicePixelRatio, devicePixelRatio);
  Object.assign(pen, { font: "11px system-ui, sans-serif", lineJoin: "round", textBaseline: "middle" });
  return { pen, width, height };
}

function write(pen, text, x, y, textAlign = "center", fillStyle = colours.muted, room = 400) {
  Object.assign(pen, { textAlign, fillStyle });
  let shown = text;
  for (let kept = text.length - 1; kept > 0 && pen.measureText(shown).width > room; kept--) {
    shown = `${text.slice(0, kept)}…`;
  }
  pen.fillText(shown, x, y);
}

// `points` are [x, y] in pixels.
function trace(pen, points, strokeStyle, lineWidth, dashes = []) {
  pen.beginPath();
  for (const [x, y] of points) pen.lineTo(x, y);
  Object.assign(pen, { strokeStyle, lineWidth });
  pen.setLineDash(dashes);
  pen.stroke();
  pen.setLineDash([]);
}

// An axis is {extent, name}. On one that `isLog`, the extent and the values are powers of ten.
function ticksOf({ extent: [low, high], isLog, labels }, room) {
  if (labels) return labels;
  const most = Math.max(2, room / (isLog ? 18 : 44));
  const power = 10 ** Math.floor(Math.log10((high - low) / most));
  const gap = Math.max([1, 2, 5, 10].map((m) => m * power).find((g) => (high - low) / g <= most), isLog ? 1 : 0);
  const first = Math.ceil(low / gap - 1e-9);
  const ticks = Array.from({ length: Math.floor(high / gap + 1e-9) - first + 1 }, (_, n) => (first + n) * gap + 0);
  return ticks.map((value) => [value, brief(isLog ? 10 ** value : value, 7)]);
}

// Draws the axes, and leaves the pen clipped to the space between them.
function chart(canvas, across, up) {
  const { pen, width, height } = blank(canvas);
  const [top, bottom, right] = [6, height - (across.name ? 32 : 18), width - 6];
  const upTicks = ticksOf(up, bottom - top);
  const widest = Math.max(20, ...upTicks.map(([, text]) => pen.measureText(text).width));
  const left = (up.name ? 16 : 0) + Math.min(Math.ceil(widest), 70) + 7;
  const scale = ([low, high], from, to) => (value) => from + ((value - low) / (high - low)) * (to - from);
  const [x, y] = [scale(across.extent, left, right), scale(up.extent, bottom, top)];
  const acrossTicks = ticksOf(across, (right - left) * 0.7);
  for (const [value, text] of acrossTicks) {
    if (!across.labels) trace(pen, [[x(value), top], [x(value), bottom]], colours.edge, 1);
    const middle = across.labels ? x(value) : Math.min(x(value), width - pen.measureText(text).width / 2);
    write(pen, text, middle, bottom + 11, "center", colours.muted, (right - left) / acrossTicks.length);
  }
  for (const [value, text] of upTicks) {
    if (!up.labels) trace(pen, [[left, y(value)], [right, y(value)]], colours.edge, 1);
    write(pen, text, left - 5, y(value), "right", colours.muted, 70);
  }
  write(pen, across.name ?? "", (left + right) / 2, bottom + 25, "center", colours.muted, right - left);
  pen.rotate(-Math.PI / 2);
  write(pen, up.name ?? "", -(top + bottom) / 2, 7, "center", colours.muted, bottom - top);
  pen.rotate(Math.PI / 2);
  const box = [left, top, right - left, bottom - top];
  pen.beginPath();
  pen.roundRect(...box, 4);
  pen.clip();
  return { pen, x, y, box };
}

// Each class has a shape: its corners, the turn of the first, and a size that looks as large as a circle.
const SHAPES = [null, [4, 0.125, 1.25], [3, -0.25, 1.35], [4, 0, 1.3], [3, 0.25, 1.35], [5, -0.25, 1.15], [3, 0, 1.35]];

function addMark(pen, c, x, y, radius) {
  const shape = SHAPES[c % SHAPES.length];
  if (!shape) {
    pen.moveTo(x + radius, y);
    return pen.arc(x, y, radius, 0, 2 * Math.PI);
  }
  const [corners, turn, size] = shape;
  for (let n = 0; n <= corners + 1; n++) {
    const angle = 2 * Math.PI * (turn + n / corners);
    pen[n ? "lineTo" : "moveTo"](x + size * radius * Math.cos(angle), y + size * radius * Math.sin(angle));
  }
}

function drawMark(pen, c, x, y, radius, fillStyle, strokeStyle, lineWidth) {
  pen.beginPath();
  addMark(pen, c, x, y, radius);
  Object.assign(pen, { fillStyle, strokeStyle, lineWidth });
  pen.fill();
  pen.stroke();
}

// A square map. `cell(n)` gives the class whose colour the nth cell has, and its strength from 0 to 1.
function pixels(side, cell, goesUp) {
  const image = new ImageData(side, side);
  for (let n = 0; n < side * side; n++) {
    const [c, strength] = cell(n);
    const at = 4 * (goesUp ? (side - 1 - Math.floor(n / side)) * side + (n % side) : n);
    [image.data[at], image.data[at + 1], image.data[at + 2]] = colours.rgb[c % colours.rgb.length];
    image.data[at + 3] = 255 * strength;
  }
  return image;
}

const signedCell = (value) => [+(value > 0), Math.abs(value)];
const fromByte = (level) => (level - 128) / 127;
const scratch = element("canvas");

// Stretched so that the centres of the outer cells lie on the edges of the box.
function drawMap(pen, image, box) {
  Object.assign(scratch, { width: image.width, height: image.height });
  scratch.getContext("2d").putImageData(image, 0, 0);
  pen.drawImage(scratch, 0.5, 0.5, image.width - 1, image.height - 1, ...box);
}
