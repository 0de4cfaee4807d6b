// The network: a tile for each unit, a line for each weight, and the chosen unit's weights to edit.

const stagesBox = $("#stages");
const MOST_LAYERS = Number(stagesBox.dataset.mostLayers), MOST_UNITS = Number(stagesBox.dataset.mostUnits);
let tiles = [], lines = [], drawnStages = "";
let chosen = null; // {layer, unit}

const hiddenWidths = () => setup.stages.slice(1, -1).map((stage) => stage.width);
const svgElement = (tag) => document.createElementNS("http://www.w3.org/2000/svg", tag);
const weightOf = (layer, source, unit) => frame.weights[layer][source * setup.stages[layer + 1].names.length + unit];

// An image is one tile, in place of a tile for each pixel.
function shownStages() {
  const picture = { names: ["x"], labels: [""], width: 1, note: `${setup.image} × ${setup.image}` };
  return setup.image ? [picture, ...setup.stages.slice(1)] : setup.stages;
}

function widthStepper(layer, width) {
  const set = (units) => change({ hidden: hiddenWidths().with(layer, units).join() });
  const add = (more) => set(Math.max(1, Math.min(MOST_UNITS, hiddenWidths()[layer] + more)));
  const name = `hidden layer ${layer + 1}`;
  const input = element("input", { value: width, inputMode: "numeric", ariaLabel: `Units of ${name}` });
  input.onchange = () => set(input.value.replaceAll(",", " "));
  const fewer = element("button", { ariaLabel: `Remove a unit from ${name}`, onclick: () => add(-1) }, "−");
  const more = element("button", { ariaLabel: `Add a unit to ${name}`, onclick: () => add(1) }, "+");
  return element("div", { className: "stepper" }, fewer, input, more);
}

function stageColumn({ names, labels, width, note }, stage, stages) {
  const isHidden = stage > 0 && stage < stages.length - 1;
  const units = names.map((name, unit) => {
    const tile = element(stage ? "button" : "div", { className: "tile", title: name }, element("canvas"));
    if (stage) Object.assign(tile, { ariaLabel: `Unit ${name}`, onclick: () => choose(stage - 1, unit) });
    (tiles[stage] ??= []).push(tile);
    const label = labels[unit] ? [element("span", { title: labels[unit] }, labels[unit])] : [];
    return element("div", {}, tile, ...label);
  });
  const heading = isHidden ? widthStepper(stage - 1, width) : element("div", {}, stage ? "Output" : "Input");
  const more = note ?? (width > names.length ? `+ ${(width - names.length).toLocaleString("en")} more` : "");
  return element("div", { className: "stage" }, heading, element("div", { className: "units" }, ...units), element("small", {}, more));
}

function buildNetwork() {
  const stages = shownStages(), depth = stages.length - 2;
  $("#depth").textContent = `${depth} hidden layer${depth === 1 ? "" : "s"}`;
  $("#tile-key").textContent = setup.image ? "A square is a unit." : `A square is a unit's output ${["as a histogram", "along the input", "over the plane"][setup.axes.length]}.`;
  $$(".stage input").forEach((input, layer) => (input.value = hiddenWidths()[layer]));
  if (drawnStages === JSON.stringify(stages)) return choose(chosen?.layer, chosen?.unit, true);
  drawnStages = JSON.stringify(stages);
  const focused = stagesBox.contains(document.activeElement) && document.activeElement.ariaLabel;
  tiles = [];
  lines = stages.slice(1).flatMap((stage, layer) =>
    stages[layer].names.flatMap((_, source) => stage.names.map((_, unit) => ({ layer, source, unit, path: svgElement("path") }))),
  );
  const svg = svgElement("svg");
  svg.ariaHidden = true;
  svg.append(...lines.map((line) => line.path));
  for (const { path, layer, source, unit } of lines) {
    path.onclick = () => {
      choose(layer, unit, true);
      $$("#unit input")[source].select();
    };
  }
  stagesBox.replaceChildren(svg, ...stages.map(stageColumn));
  $$("[aria-label]", stagesBox).find((control) => control.ariaLabel === focused)?.focus();
  choose();
  placeLines();
}

function placeLines() {
  const most = Math.max(...tiles.map((stage) => stage.length)), room = stagesBox.parentNode.clientWidth / tiles.length;
  const size = Math.round(Math.max(24, Math.min(64, (0.72 * $("#output").clientWidth) / most, room / 2.2)));
  stagesBox.style.setProperty("--tile", `${size}px`);
  stagesBox.style.setProperty("--gap", `${room < 105 ? 14 : 4}px`);
  stagesBox.classList.toggle("deep", room < 105 && tiles.length > 3);
  const origin = stagesBox.getBoundingClientRect();
  const boxes = tiles.map((stage) => stage.map((tile) => tile.getBoundingClientRect()));
  for (const { path, layer, source, unit } of lines) {
    const [from, to] = [boxes[layer][source], boxes[layer + 1][unit]];
    const [x1, x2] = [from.right - origin.x, to.left - origin.x], bend = (x1 + x2) / 2;
    const [y1, y2] = [from, to].map((box) => box.y + box.height / 2 - origin.y);
    path.setAttribute("d", `M${x1} ${y1}C${bend} ${y1} ${bend} ${y2} ${x2} ${y2}`);
  }
}

// Choosing a unit again lets it go, unless it is to `stay`.
function choose(layer, unit, stay) {
  const isAgain = chosen?.layer === layer && chosen?.unit === unit;
  if (isAgain && stay && chosen) return describeUnit();
  chosen = layer === undefined || isAgain ? null : { layer, unit };
  const isChosen = (k, j) => k === chosen?.layer && j === chosen?.unit;
  tiles.slice(1).forEach((stage, k) => stage.forEach((tile, j) => (tile.ariaPressed = isChosen(k, j))));
  for (const line of lines) line.path.classList.toggle("chosen", isChosen(line.layer, line.unit));
  stagesBox.classList.toggle("choosing", chosen !== null);
  $("#unit").hidden = !chosen;
  $("#network-key").hidden = Boolean(chosen);
  if (!chosen) return;
  const sources = setup.image && !layer ? [] : setup.stages[layer].names;
  const fields = [...sources.keys(), null].map((source) => {
    const input = element("input", { inputMode: "text", source });
    input.onchange = () => send({ do: "edit", layer, source, unit, value: input.value }, () => showWeights(true));
    input.onfocus = () => play(false); // Or the number would run away from under the cursor.
    return element("label", {}, source === null ? "bias" : `from ${sources[source]}`, input);
  });
  $("#unit div").replaceChildren(...fields);
  describeUnit();
  showWeights(true);
}

function describeUnit() {
  const { layer, unit } = chosen, name = setup.stages[layer + 1].names[unit];
  $("#unit p").textContent = `${name} = ${setup.formulas[layer]},  where u = Σ w × ${layer ? "h" : "x"} + bias`;
}

function showWeights(evenIfFocused) {
  if (!chosen) return;
  for (const input of $$("#unit input")) {
    const value = input.source === null ? frame.biases[chosen.layer][chosen.unit] : weightOf(chosen.layer, input.source, chosen.unit);
    if (evenIfFocused || input !== document.activeElement) input.value = Number(value.toPrecision(4));
  }
}

function drawTile(canvas, cells, isImage) {
  if (isImage || setup.axes.length === 2) {
    const side = Math.sqrt(cells.length);
    if (canvas.width !== side || canvas.height !== side) Object.assign(canvas, { width: side, height: side });
    const strength = isImage ? 1 : 0.9;
    return canvas.getContext("2d").putImageData(pixels(side, (n) => signedCell(strength * fromByte(cells[n])), !isImage), 0, 0);
  }
  const { pen, width, height } = blank(canvas), gap = width / cells.length;
  if (setup.axes.length) { // A curve.
    trace(pen, [[0, height / 2], [width, height / 2]], colours.edge, 1);
    return trace(pen, [...cells].map((level, n) => [n * gap, height * (0.5 - 0.38 * fromByte(level))]), colours.text, 1.5);
  }
  cells.forEach((count, n) => { // A histogram.
    pen.fillStyle = classColour(+(n >= cells.length / 2));
    pen.fillRect(n * gap, height, gap + 0.3, (-0.85 * height * count) / 255);
  });
}

function drawNetwork() {
  const images = setup.image ? [frame.next_image, frame.images] : [];
  tiles.forEach((stage, k) => {
    const cells = images[k] ?? frame.tiles[k], length = images[k] ? setup.image ** 2 : cells.length / stage.length;
    stage.forEach((tile, j) => drawTile(tile.firstChild, cells.subarray(j * length, (j + 1) * length), k < images.length));
  });
  for (const { path, layer, source, unit } of lines.filter((line) => line.layer || !setup.image)) {
    const weight = weightOf(layer, source, unit), size = Math.tanh(Math.abs(weight) / 2);
    path.classList.toggle("positive", weight > 0);
    path.classList.toggle("negative", weight < 0);
    path.setAttribute("stroke-width", (0.6 + 3.6 * size).toFixed(1));
    path.setAttribute("stroke-opacity", (0.3 + 0.5 * size).toFixed(2));
  }
  showWeights(false);
}

$("#fewer-layers").onclick = () => change({ hidden: hiddenWidths().slice(0, -1).join() });
$("#more-layers").onclick = () => change({ hidden: [...hiddenWidths(), hiddenWidths().at(-1) ?? 4].join() });
