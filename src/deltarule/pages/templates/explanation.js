// Every scene is in the page already, so it can be read without this script.
const scenes = [...document.querySelectorAll("section")];
const phases = [...document.querySelectorAll(".phases button")];
const [back, next, slider, count] = ["back", "next", "slider", "count"].map((id) =>
  document.getElementById(id),
);
let current = 0;

function show(wanted) {
  current = Math.max(0, Math.min(scenes.length - 1, wanted));
  scenes.forEach((scene, n) => (scene.hidden = n !== current));
  for (const phase of phases) phase.ariaCurrent = phase.textContent === scenes[current].dataset.phase;
  back.ariaDisabled = current === 0;
  next.ariaDisabled = current === scenes.length - 1;
  slider.value = current;
  slider.ariaValueText = scenes[current].querySelector("h2").textContent;
  count.textContent = `${current + 1} / ${scenes.length}`;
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

function singleOut(scene, node) {
  const chosen = node.ariaPressed === "true" ? null : node.dataset.unit;
  for (const other of scene.querySelectorAll(".node[role]")) other.ariaPressed = other.dataset.unit === chosen;
  for (const part of scene.querySelectorAll("[data-of]")) {
    part.classList.toggle("dimmed", chosen !== null && part.dataset.of !== chosen);
  }
}

for (const scene of scenes) {
  const worked = new Set([...scene.querySelectorAll("dl [data-of]")].map((line) => line.dataset.of));
  for (const node of scene.querySelectorAll(".node")) {
    if (worked.size < 2 || !worked.has(node.dataset.unit)) continue;
    Object.assign(node, { role: "button", tabIndex: 0, ariaPressed: false });
    node.onclick = () => singleOut(scene, node);
    node.onkeydown = (event) => {
      if (event.key !== "Enter" && event.key !== " ") return;
      event.preventDefault();
      singleOut(scene, node);
    };
  }
}

back.onclick = () => show(current - 1);
next.onclick = () => show(current + 1);
slider.oninput = () => show(Number(slider.value));
for (const phase of phases) {
  phase.onclick = () => show(scenes.findIndex((scene) => scene.dataset.phase === phase.textContent));
}
document.onkeydown = (event) => {
  const to = { ArrowLeft: current - 1, ArrowRight: current + 1, Home: 0, End: scenes.length }[event.key];
  if (to === undefined || event.altKey || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  show(to);
};
for (const control of document.querySelectorAll("nav, .hint")) control.hidden = scenes.length < 2;
show(0);
