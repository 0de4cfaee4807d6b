// The pictures. Each draws the server's `setup`, which changes with the settings, and its latest `frame`.

let setup, frame;
let losses = [], earlierLosses = []; // Of this run and of the last: [epochs, training, held out].
let outputChart, cross = null; // Where the keyboard would add a point.

const isPerceptron = () => setup.values.rule === "perceptron";
const key = (kind, ...words) => element("span", { className: `key ${kind}` }, ...words);
const remark = (text) => element("span", {}, text);

// Shows the card, and returns its canvas. The caption is made again only if `topic` has changed.
function card(id, title, topic, caption) {
  const section = $(`#${id}`);
  if (section.topic !== topic || $("h2", section).textContent !== title) {
    section.topic = topic;
    $("h2", section).textContent = $("canvas", section).ariaLabel = title;
    $(".caption", section).replaceChildren(...caption());
  }
  return $("canvas", section);
}

function classKeys() {
  return (setup.classes ?? []).map((name, c) => {
    const mark = element("canvas", { width: 24, height: 24 });
    drawMark(mark.getContext("2d"), c, 12, 12, 8.5, classColour(c), classColour(c), 1);
    return element("span", {}, mark, name);
  });
}

// A target's place in its range, from -1 to 1.
function relative(value) {
  const [low, high] = setup.target.extent;
  return Math.max(-1, Math.min(1, (2.2 * (value - (low + high) / 2)) / (high - low)));
}

const within = (pixel, start, length) => Math.max(start, Math.min(start + length, pixel));

// Training points are filled and held-out ones hollow. `place(n)` is the nth row's [x, y]. One that is off the plot goes on its edge.
function drawRows({ pen, x, y, box }, place, { isByTarget = true, most = Infinity } = {}) {
  const { targets, training, classes } = setup;
  const radius = Math.max(2.2, Math.min(8, box[3] / 9 / Math.min(training, most) ** 0.42));
  const end = Math.min(targets.length, training + most / 2);
  const held = $("#show-held").checked ? [[training, end, true]] : [];
  for (const [first, last, isHeld] of [...held, [0, Math.min(training, most), false]]) {
    for (let n = first; n < last; n++) {
      const [across, up] = place(n);
      const c = classes ? targets[n] : 0;
      const size = isHeld ? Math.min(radius, 3.2) * 0.85 : radius;
      let styles = isHeld ? [colours.card, classColour(c), 1] : [classColour(c), colours.card, radius / 5];
      if (!classes && isByTarget) {
        const shade = signColour(relative(targets[n]));
        styles = isHeld ? [colours.card, shade, 1.3] : [shade, colours.muted, 0.5];
      }
      drawMark(pen, c, within(x(across), box[0], box[2]), within(y(up), box[1], box[3]), size, ...styles);
    }
  }
  return radius;
}

// Marching squares. Between two cells that different classes lead, it crosses where their leads run out.
function drawBoundary(pen, { leaders, leads }, [left, top, width, height]) {
  const side = Math.sqrt(leaders.length);
  const crossing = (a, b) => {
    const along = leads[a] / (leads[a] + leads[b]) || 0;
    const between = (of) => (of(a) + along * (of(b) - of(a))) / (side - 1);
    return [left + width * between((n) => n % side), top + height * (1 - between((n) => Math.floor(n / side)))];
  };
  pen.beginPath();
  for (let n = 0; n < side * (side - 1); n++) {
    if (n % side === side - 1) continue;
    const corners = [n, n + 1, n + side + 1, n + side];
    if (corners.every((corner) => leaders[corner] === leaders[n])) continue;
    const ends = corners.flatMap((a, k) => (leaders[a] === leaders[corners[(k + 1) % 4]] ? [] : [crossing(a, corners[(k + 1) % 4])]));
    const middle = [0, 1].map((axis) => ends.reduce((sum, end) => sum + end[axis], 0) / ends.length);
    for (const end of ends) {
      pen.moveTo(...middle);
      pen.lineTo(...end);
    }
  }
  Object.assign(pen, { strokeStyle: colours.text, lineWidth: 1.6, lineCap: "round" });
  pen.stroke();
}

function drawSurface() {
  const { surface } = frame, { axes, places, classes, target } = setup;
  const keys = () => (classes ? classKeys() : [key("negative", `low ${target.name}`), key("positive", "high")]);
  const caption = () => ($("#adding").hidden ? keys() : []); // The brushes are a key too.
  const canvas = card("output", classes ? "Decision surface" : "Fitted surface", setup, caption);
  const plot = chart(canvas, ...axes);
  const cell = classes
    ? (n) => [surface.leaders[n], 0.42 * surface.certainty[n]]
    : (n) => signedCell(0.75 * relative(surface.values[n]));
  drawMap(plot.pen, pixels(Math.sqrt((surface.leaders ?? surface.values).length), cell, true), plot.box);
  if (classes) drawBoundary(plot.pen, surface, plot.box);
  finishOutput(plot, (n) => [places[0][n], places[1][n]], true);
}

// With one input: the fitted number, or each output's probability.
function drawCurve() {
  const { axes: [axis], places, classes, targets, target } = setup, { values } = frame.surface;
  const canvas = card("output", "Fitted curve", setup, () => [key("training", "the network's output"), ...classKeys()]);
  const plot = chart(canvas, axis, classes ? { name: "output", extent: [-0.08, 1.08] } : target);
  const count = setup.stages.at(-1).width, length = values.length / count, [low, high] = axis.extent;
  finishOutput(plot, (n) => [places[0][n], count > 1 ? 1 : targets[n]], false);
  for (let c = 0; c < count; c++) {
    const curve = [...values.subarray(c * length, (c + 1) * length)];
    const points = curve.map((value, n) => [plot.x(low + ((high - low) * n) / (length - 1)), plot.y(value)]);
    trace(plot.pen, points, count > 1 ? classColour(c) : colours.text, 2.2);
  }
}

// The rows; a ring round the next one, if a step takes only that; and the keyboard's cross.
function finishOutput(plot, place, isByTarget) {
  const { pen, x, y } = (outputChart = plot), [next, end] = frame.next_rows;
  const radius = drawRows(plot, place, { isByTarget });
  if (end - next === 1 && setup.training === setup.rows[0] && (!isPlaying || setup.values.speed <= 10)) {
    drawMark(pen, 0, x(place(next)[0]), y(place(next)[1]), radius * 1.4 + 5, "transparent", colours.accent, 2.5);
  }
  if (cross) {
    const [across, up] = [plot.box[0] + cross[0] * plot.box[2], plot.box[1] + cross[1] * plot.box[3]];
    trace(pen, [[across - 10, up], [across + 10, up]], colours.accent, 2);
    trace(pen, [[across, up - 10], [across, up + 10]], colours.accent, 2);
  }
}

function drawImages() {
  const caption = () => [key("positive", "excites the unit"), key("negative", "quiets it")];
  const { pen, width } = blank(card("output", "The first layer's weights", setup, caption));
  const side = setup.image, count = frame.images.length / side ** 2;
  const across = Math.ceil(Math.sqrt(count)), gap = width / across;
  const sheetSide = across * (side + 2);
  const cell = (n) => {
    const [row, column] = [Math.floor(n / sheetSide), n % sheetSide];
    const [down, along] = [(row % (side + 2)) - 1, (column % (side + 2)) - 1];
    const unit = Math.floor(row / (side + 2)) * across + Math.floor(column / (side + 2));
    const isInside = unit < count && Math.min(down, along) >= 0 && Math.max(down, along) < side;
    return signedCell(isInside ? fromByte(frame.images[(unit * side + down) * side + along]) : 0);
  };
  drawMap(pen, pixels(sheetSide, cell, false), [0, 0, across * gap, across * gap]);
}

// Of the held-out rows, if there are any: a confusion matrix, or each prediction against its target.
function drawPredictions(id) {
  const { classes, targets, target, training } = setup, { answers } = frame;
  if (!classes) {
    const caption = () => [remark("A perfect prediction lies on the line.")];
    const plot = chart(card(id, "Predictions", setup, caption), { ...target, name: `true ${target.name}` }, { ...target, name: "predicted" });
    trace(plot.pen, target.extent.map((end) => [plot.x(end), plot.y(end)]), colours.muted, 1);
    return drawRows(plot, (n) => [targets[n], answers[n]], { isByTarget: false });
  }
  const first = targets.length > training ? training : 0, size = classes.length;
  const counts = classes.map(() => classes.map(() => 0));
  for (let n = first; n < targets.length; n++) counts[targets[n]][answers[n]]++;
  const caption = () => [remark(`${(targets.length - first).toLocaleString("en")} ${first ? "held-out" : "training"} rows. Right answers lie on the diagonal.`)];
  const labels = classes.map((name, c) => [c + 0.5, name]);
  const axes = [{ name: "predicted", extent: [0, size], labels }, { name: "true", extent: [size, 0], labels }];
  const { pen, x, y } = chart(card(id, "Predictions", setup, caption), ...axes);
  const [width, height] = [x(1) - x(0), y(1) - y(0)];
  pen.font = `${Math.min(15, height * 0.6)}px system-ui, sans-serif`;
  counts.forEach((row, truth) => {
    const total = row.reduce((sum, count) => sum + count);
    row.forEach((count, answer) => {
      pen.fillStyle = count ? signColour((answer === truth ? -0.65 : 0.65) * Math.sqrt(count / total)) : `${colours.edge}55`;
      pen.fillRect(x(answer) + 0.5, y(truth) + 0.5, width - 1, height - 1);
      if (count && height > 12) write(pen, String(count), x(answer + 0.5), y(truth + 0.5), "center", colours.text);
    });
  });
}

function drawLosses() {
  const figure = (n) => element("b", {}, brief(frame.losses[n]));
  const caption = () => [
    key("training", "training ", figure(0)),
    ...(frame.losses.length > 1 ? [key("held", "held out ", figure(1))] : []),
    ...(earlierLosses.length ? [key("earlier", "last run")] : []),
    ...(isPerceptron() && setup.classes.length > 2 ? [remark("A row counts if any class's unit is wrong.")] : []),
    ...(setup.training < setup.rows[0] ? [remark("on a sample of the rows")] : []),
  ];
  const canvas = card("loss", isPerceptron() ? "Share of mistakes" : "Loss", frame, caption);
  const isLog = $("#log-scale").checked, height = (loss) => (isLog ? Math.log10(Math.max(loss, 1e-9)) : loss);
  const reach = Math.max(1, losses.at(-1)[0]);
  const earlier = earlierLosses.filter((_, n) => !n || earlierLosses[n - 1][0] <= reach);
  const [low, high] = extentOf(losses.flatMap(([, ...both]) => both.map(height)));
  const extent = isLog ? [Math.floor(low), Math.floor(high) + 1] : [-0.02 * high, 1.08 * high || 1];
  const { pen, x, y } = chart(canvas, { name: "epoch", extent: [0, reach] }, { extent, isLog });
  const curve = (run, n) => run.map((point) => [x(point[0]), y(height(point[n]))]);
  trace(pen, curve(earlier, 1), colours.line, 2.5);
  trace(pen, curve(losses, 2), colours.accent, 2, [3, 3]);
  trace(pen, curve(losses, 1), colours.text, 1.6);
  drawMark(pen, 0, ...curve(losses.slice(-1), 1)[0], 3, colours.text, colours.card, 1);
}

function drawHiddenSpace() {
  const { places, lines = [], boundary } = frame.hidden, { names, width } = setup.stages.at(-2);
  const isWhole = width <= 2, count = places.length / 2;
  const caption = () => [
    remark(isWhole ? "The last hidden layer" : `2 of the last layer's ${width} dimensions`),
    ...(boundary ? [key("training", "boundary")] : []),
    ...(setup.axes.length || setup.classes?.length > 10 ? [] : classKeys()),
  ];
  const [across, up] = [places.subarray(0, count), places.subarray(count)];
  const extents = [across, up].map(extentOf);
  const axes = extents.map((extent, k) => ({ extent: widened(extent, count < 20 ? 0.2 : 0.08), ...(isWhole ? { name: names[k] } : { labels: [] }) }));
  const plot = chart(card("hidden-space", "Hidden space", setup, caption), ...axes), { pen, x, y } = plot;
  for (const line of lines) {
    const points = Array.from({ length: line.length / 2 }, (_, n) => [x(line[2 * n]), y(line[2 * n + 1])]);
    trace(pen, points, `${colours.muted}50`, 0.8);
  }
  if (boundary) {
    const [a, b, bias] = boundary;
    const ends = Math.abs(a) > Math.abs(b)
      ? axes[1].extent.map((end) => [-(bias + b * end) / a, end])
      : axes[0].extent.map((end) => [end, -(bias + a * end) / b]);
    trace(pen, ends.map((end) => [x(end[0]), y(end[1])]), colours.text, 1.6);
  }
  drawRows(plot, (n) => [across[n], up[n]], { most: 500 });
}

function drawGradients() {
  const powers = [...frame.gradients].map(Math.log10), [low, high] = extentOf(powers);
  const caption = () => [remark("The size of ∂E/∂W for a typical row")];
  const labels = powers.map((_, k) => [k + 0.5, k === powers.length - 1 ? "out" : `${k + 1}`]);
  const extent = [Math.max(-12, Math.min(-3, Math.floor(low - 0.3))), Math.max(1, Math.ceil(high + 0.4))];
  const canvas = card("gradients", "Gradient by layer", setup, caption);
  const { pen, x, y } = chart(canvas, { name: "layer", extent: [0, powers.length], labels }, { extent, isLog: true });
  const width = Math.min(44, 0.62 * (x(1) - x(0)));
  powers.forEach((power, k) => {
    const top = y(power < Infinity ? Math.max(power, extent[0]) : extent[1] - 0.4); // NaN is an overflow too.
    pen.beginPath();
    pen.roundRect(x(k + 0.5) - width / 2, top, width, y(extent[0]) - top + 8, 4);
    pen.fillStyle = colours.accent;
    pen.fill();
    write(pen, brief(frame.gradients[k], powers.length > 5 ? 1 : 2), x(k + 0.5), top - 8, "center", colours.text);
  });
}

function drawPictures() {
  $("#hidden-space").hidden = !frame.hidden;
  $("#gradients").hidden = !frame.gradients;
  $("#predictions").hidden = !frame.images;
  if (frame.surface) (setup.axes.length === 2 ? drawSurface : drawCurve)();
  else drawPredictions(frame.images ? "predictions" : "output");
  if (frame.images) drawImages();
  drawLosses();
  if (frame.hidden) drawHiddenSpace();
  if (frame.gradients) drawGradients();
}
