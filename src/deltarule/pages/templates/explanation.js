// Every scene is in the page already, so it can be read without this script.
const scenes = [...document.querySelectorAll("section")];
const phases = [...document.querySelectorAll(".phases button")];
const [back, next, slider, count, choosing, linking] = "back next slider count choosing linking"
  .split(" ")
  .map((id) => document.getElementById(id));
const hasAddress = location.protocol !== "about:"; // Not in a notebook's frame.
const LONGEST_MATRIX = 9; // Rows. A matrix is short, and keeps its order.
let current = 0;
let chosen = null;

function show(wanted) {
  current = Math.max(0, Math.min(scenes.length - 1, wanted));
  scenes.forEach((scene, n) => (scene.hidden = n !== current));
  for (const phase of phases) phase.ariaCurrent = phase.textContent === scenes[current].dataset.phase;
  back.ariaDisabled = current === 0;
  next.ariaDisabled = current === scenes.length - 1;
  slider.value = current;
  slider.ariaValueText = scenes[current].querySelector("h2").textContent;
  count.textContent = `${current + 1} / ${scenes.length}`;
  choosing.hidden = !scenes[current].querySelector("[data-unit]");
  fitTables(scenes[current]);
  singleOut(scenes[current]);
  centre(scenes[current].querySelector(".lit"));
  const top = document.querySelector("main > header");
  scrollTo(0, Math.min(scrollY, top.offsetTop + top.offsetHeight));
}

// A deep network is wider than a phone, and scrolls.
function centre(node) {
  if (!node) return;
  const frame = node.closest(".scroll");
  frame.scrollLeft += node.getBoundingClientRect().x - frame.getBoundingClientRect().x - frame.clientWidth / 2;
}

// Columns that would be cut off go on in a copy of their table, below it.
function fitTables(scene) {
  const hide = (table, isHidden) => {
    for (const row of table.rows) for (const cell of row.cells) cell.hidden = isHidden(cell.cellIndex);
  };
  for (const copy of scene.querySelectorAll(".continued")) copy.remove();
  for (const table of scene.querySelectorAll("table")) {
    hide(table, () => false);
    for (let part = table, first = 1; ; ) {
      const edge = table.parentNode.getBoundingClientRect().right + 1;
      const cut = [...part.rows[0].cells].findIndex((cell, n) => n > first && cell.getBoundingClientRect().right > edge);
      if (cut < 0) break;
      const rest = part.cloneNode(true);
      rest.classList.add("continued");
      rest.caption?.remove();
      hide(part, (n) => n > 0 && (n < first || n >= cut));
      hide(rest, (n) => n > 0 && n < cut);
      part.after(rest);
      [part, first] = [rest, cut];
    }
  }
}

// The units that a line, an equation or a cell is about. A name such as w[x1→h2] has two.
function unitsOf(part) {
  const names = part.matches("td")
    ? [part.parentNode.cells[0], part.closest("table").rows[0].cells[part.cellIndex]]
    : part.querySelectorAll("dt");
  const symbols = [...names].map((name) => name.textContent.split(" ")[0]);
  return [part.dataset.of, ...symbols].join(" ").split(/[^\w.]+/);
}

// The chosen unit's lines stand out in the drawing. Its equations and cells are marked, and come first.
function singleOut(scene) {
  const isOwn = (part) => chosen !== null && unitsOf(part).includes(chosen);
  for (const unit of scene.querySelectorAll("[data-unit]")) unit.ariaPressed = unit.dataset.unit === chosen;
  const drawn = [...scene.querySelectorAll("figure [data-of]")], isDrawn = drawn.some(isOwn);
  for (const part of drawn) part.classList.toggle("dimmed", isDrawn && !isOwn(part));
  for (const part of scene.querySelectorAll("dl > div, td")) part.classList.toggle("own", isOwn(part));
  for (const table of scene.querySelectorAll("table")) {
    const rows = (table.rowsInOrder ??= [...table.rows].slice(1));
    if (rows.length <= LONGEST_MATRIX) continue;
    const own = rows.filter((row) => row.querySelector(".own"));
    table.tBodies[0].append(...new Set([...own, ...rows]));
  }
  if (hasAddress) history.replaceState(null, "", `#${current + 1}${chosen ? `/${chosen}` : ""}`);
}

function choose(name) {
  chosen = name === chosen ? null : name;
  singleOut(scenes[current]);
}

// Such as #5, or #5/h1 with a unit chosen.
function followAddress() {
  const [number, name] = location.hash.slice(1).split("/");
  chosen = name || null;
  show((parseInt(number) || 1) - 1);
}

for (const unit of document.querySelectorAll("[data-unit]")) {
  Object.assign(unit, { role: "button", tabIndex: 0 });
  unit.onclick = () => choose(unit.dataset.unit);
  unit.onkeydown = (event) => {
    if (event.key !== "Enter" && event.key !== " ") return;
    event.preventDefault();
    choose(unit.dataset.unit);
  };
}

back.onclick = () => show(current - 1);
next.onclick = () => show(current + 1);
slider.oninput = () => show(Number(slider.value));
for (const phase of phases) {
  phase.onclick = () => show(scenes.findIndex((scene) => scene.dataset.phase === phase.textContent));
}
document.onkeydown = (event) => {
  // A page that shows this one in a frame does not hear its keys.
  if (event.key === "Escape" && chosen === null && parent !== window) parent.postMessage("escape", "*");
  if (event.key === "Escape") choose(null);
  const to = { ArrowLeft: current - 1, ArrowRight: current + 1, Home: 0, End: scenes.length }[event.key];
  if (to === undefined || event.altKey || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  show(to);
};
for (const control of document.querySelectorAll("nav, .hint")) control.hidden = scenes.length < 2;
linking.hidden = !hasAddress;
onhashchange = followAddress;
onresize = () => {
  fitTables(scenes[current]);
  singleOut(scenes[current]);
};
followAddress();
