// The controls. They send what was typed or chosen, and show the settings that the server then has.

let addressTimer;

function useSetup(next) {
  if (next.is_new) {
    if (losses.length > 1) earlierLosses = losses;
    if (["data", "rule", "loss"].some((name) => next.values[name] !== setup?.values[name])) earlierLosses = [];
    losses = [];
    owedSteps = 0;
  }
  setup = next;
  // Browsers limit how often the address may change.
  clearTimeout(addressTimer);
  addressTimer = setTimeout(() => history.replaceState(null, "", setup.address), 100);
  buildNetwork();
  showLesson();
  showDataChoices();
  if (!waiting.some(({ request }) => request.do === "change")) showSettings();
}

function showSettings() {
  for (const control of $$("select[name], .field input[name]")) {
    const options = setup.options[control.name];
    if (options && control.listed !== JSON.stringify(options)) {
      control.listed = JSON.stringify(options);
      control.replaceChildren(...options.map(([value, words]) => new Option(words, value)));
    }
    control.value = setup.values[control.name];
  }
  for (const field of $$("[data-setting]")) {
    const name = field.dataset.setting, isIdle = setup.idle.includes(name), slider = $("[type=range]", field);
    field.classList.toggle("idle", isIdle);
    for (const control of $$("input, select, button", field)) control.disabled = isIdle;
    if (!slider) continue;
    const gaps = stopsOf(slider).map((stop) => Math.abs(stop - setup.values[name]));
    slider.value = gaps.indexOf(Math.min(...gaps));
    slider.ariaValueText = setup.values[name];
  }
  $("#fewer-layers").disabled ||= hiddenWidths().length === 0;
  $("#more-layers").disabled ||= hiddenWidths().length === MOST_LAYERS;
}

function showLesson() {
  for (const link of $$("nav a")) link.ariaCurrent = link.dataset.lesson === setup.values.lesson;
  for (const lesson of $$(".lesson")) lesson.hidden = lesson.dataset.lesson !== setup.values.lesson;
  const holds = (link) => [...new URLSearchParams(link.dataset.setup)].every(([name, value]) => name === "speed" || setup.values[name] === value);
  for (const link of $$(".setups a")) link.ariaCurrent = holds(link);
}

function showDataChoices() {
  const table = new Map(setup.options.data).get("table"), canAdd = setup.values.data !== "table";
  Object.assign($("[data-set=table]"), { hidden: !table, textContent: table });
  for (const button of $$("[data-set]")) button.ariaPressed = button.dataset.set === setup.values.data;
  $("#held-choice").hidden = !setup.rows[1] || (!setup.axes.length && Boolean(setup.classes));
  const [training, held] = setup.rows, lacking = canAdd ? 0 : setup.table_rows - training - held;
  const counts = [[training, "training rows"], [held, "held out"], [lacking, "left out for lack of a drawn column"]];
  $("#row-counts").textContent = counts.flatMap(([count, words]) => (count ? `${count.toLocaleString("en")} ${words}` : [])).join(", ");
  $("#adding").hidden = !canAdd;
  $("#undo-point").disabled = !setup.values.points;
  for (const brush of $$("#adding label")) brush.hidden = !setup.classes;
  plane.role = canAdd ? "application" : "img";
  if (canAdd) plane.tabIndex = 0;
  else plane.removeAttribute("tabindex");
}

function showFigures() {
  const measure = setup.classes ? "accuracy" : "RMSE";
  const written = (score) => (setup.classes ? `${(100 * score).toFixed(1)}%` : brief(score));
  $("#epochs").textContent = Math.floor(frame.epochs).toLocaleString("en");
  $("#steps").textContent = frame.steps.toLocaleString("en");
  $("#training-name").textContent = `Training ${measure}`;
  $("#held-name").textContent = `Held-out ${measure}`;
  $("#training-score").textContent = written(frame.scores[0]);
  $("#held-score").textContent = frame.scores.length > 1 ? written(frame.scores[1]) : "–";
}

// Settings

const stopsOf = (slider) => slider.dataset.stops.split(" ").map(Number);
for (const control of $$("select[name], .field input[name]")) control.onchange = () => change({ [control.name]: control.value });
for (const slider of $$("[type=range]")) {
  slider.oninput = () => change({ [slider.parentNode.dataset.setting]: String(stopsOf(slider)[slider.value]) });
}
for (const button of $$("[data-set]")) {
  button.onclick = () => button.dataset.set === pendingValues().data || change({ data: button.dataset.set });
}
for (const button of $$(".lesson button")) button.onclick = () => change({ lesson: "" });

function open(address) {
  clearTimeout(addressTimer);
  send({ do: "open", address });
}

for (const link of $$("nav a")) link.addEventListener("click", () => play(false));
// By now the timer may have put the last setup's address back, so the event's own is taken.
onhashchange = ({ newURL }) => open(new URL(newURL).hash);

// Running

// By the time of the reply, the requests that were under way have been answered.
function take(steps) {
  if (isPlaying) play(false);
  send({ do: "wait" }, () => (owedSteps += steps()));
}

$("#play").onclick = () => play(!isPlaying);
$("#step").onclick = () => take(() => 1);
$("#epoch").onclick = () => take(() => frame.steps_left);
$("#reset").onclick = () => {
  play(false);
  send({ do: "reset" });
};

// Adding points, by pointer or by keyboard. A place is a share of the plot's width and height.

const plane = $("#output > canvas");
$("#output").append($("#adding"));
const addedPoints = () => (waiting.findLast(({ request }) => "points" in (request.values ?? {}))?.request.values ?? pendingValues()).points.split(";").filter(Boolean);
const pendingValues = () => ({ ...setup.values, ...asked?.request.values });

function addPoint([across, down]) {
  const [low, high] = setup.axes[0].extent; // A ready set's picture is a square.
  const point = [across, 1 - down].map((share) => Number((low + share * (high - low)).toFixed(2)));
  change({ points: [...addedPoints(), [...point, $("[name=brush]:checked").value]].join(";") });
}

plane.onclick = ({ offsetX, offsetY }) => {
  if ($("#adding").hidden) return;
  const [left, top, width, height] = outputChart.box, place = [(offsetX - left) / width, (offsetY - top) / height];
  if (place.every((share) => share >= 0 && share <= 1)) addPoint(place);
};
plane.onkeydown = (event) => {
  const move = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] }[event.key];
  if (!move && event.key !== "Enter") return;
  event.preventDefault();
  cross = (cross ?? [0.5, 0.5]).map((share, axis) => Math.max(0, Math.min(1, share + (move?.[axis] ?? 0) / 25)));
  needsDrawing = true;
  if (!move) addPoint(cross);
};
plane.onfocus = plane.onblur = () => {
  cross = plane.matches(":focus-visible") ? [0.5, 0.5] : null;
  needsDrawing = true;
};
$("#undo-point").onclick = () => change({ points: addedPoints().slice(0, -1).join(";") });

// Explaining, and taking away

function offer(link, content, type) {
  URL.revokeObjectURL(link.href);
  link.href = URL.createObjectURL(new Blob([content], { type }));
}

$("#explain").onclick = () => {
  play(false);
  send({ do: "explain" }, ({ explanation }) => {
    if (!explanation) return;
    // A frame that is used again would add to the browser's history.
    const page = element("iframe", { title: "The explanation", sandbox: "allow-scripts", srcdoc: explanation });
    page.onload = () => page.contentWindow.focus();
    offer($("#explanation a"), explanation, "text/html");
    $("#explanation").showModal();
    $("#explanation").append(page);
  });
};
$("#explanation").onclose = () => $("#explanation iframe").remove();
onmessage = ({ source, data }) => {
  if (data === "escape" && source === $("#explanation iframe")?.contentWindow) $("#explanation").close();
};
$("#take").onclick = () => {
  play(false);
  send({ do: "export" }, ({ model, python }) => {
    if (!model) return;
    offer($("#model-file"), model, "application/octet-stream");
    offer($("#python-file"), python, "text/x-python");
    $("#export pre").textContent = python;
    $("#export").showModal();
  });
};

// Starting

function redraw() {
  readColours();
  for (const section of $$(".card")) section.topic = null;
  if (setup) placeLines();
  needsDrawing = true;
}

matchMedia("(prefers-color-scheme: dark)").onchange = $("#show-held").onchange = $("#log-scale").onchange = redraw;
const resizing = new ResizeObserver(() => requestAnimationFrame(redraw));
for (const part of $$(".card > canvas, #network .scroll")) resizing.observe(part);
redraw();
open(location.hash);
requestAnimationFrame(tick);
