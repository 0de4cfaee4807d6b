// Every scene is in the page already, so it can be read without this script.
const scenes = [...document.querySelectorAll("section")];
const phases = [...document.querySelectorAll(".phases button")];
const [back, next, slider, count, choosing, linking] = "back next slider count choosing linking"
  .split(" ")
  .map((id) => document.getElementById(id));
const hasAddress = location.protocol !== "about:"; // Not in a notebook's frame.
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

// The units that a line, an equation or a cell is about. A name such as w[x1→h2] has two.
function unitsOf(part) {
  const names = part.matches("td")
    ? [part.parentNode.cells[0], part.closest("table").rows[0].cells[part.cellIndex]]
    : part.querySelectorAll("dt");
  const symbols = [...names].map((name) => name.textContent.split(" ")[0]);
  return [part.dataset.of, ...symbols].join(" ").split(/[^\w.]+/);
}

// What is not about the chosen unit fades, in each part of the scene that has something on it.
function singleOut(scene) {
  for (const unit of scene.querySelectorAll("[data-unit]")) unit.ariaPressed = unit.dataset.unit === chosen;
  for (const group of scene.querySelectorAll("figure, dl, table")) {
    const parts = [...group.querySelectorAll("[data-of], td")];
    const own = new Set(parts.filter((part) => chosen && unitsOf(part).includes(chosen)));
    for (const part of parts) {
      const isHeading = part.cellIndex === 0 && [...part.parentNode.cells].some((cell) => own.has(cell));
      part.classList.toggle("dimmed", own.size > 0 && !own.has(part) && !isHeading);
    }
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
  if (event.key === "Escape") choose(null);
  const to = { ArrowLeft: current - 1, ArrowRight: current + 1, Home: 0, End: scenes.length }[event.key];
  if (to === undefined || event.altKey || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  show(to);
};
for (const control of document.querySelectorAll("nav, .hint")) control.hidden = scenes.length < 2;
linking.hidden = !hasAddress;
onhashchange = followAddress;
followAddress();
