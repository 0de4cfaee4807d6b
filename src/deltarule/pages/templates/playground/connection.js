// Talking to the server, one request at a time. `playground/tab.py` has the other side.

const socket = new WebSocket(`ws://${location.host}/socket${location.search}`);
const waiting = []; // Requests, each with what to do on its reply.
let asked = null; // The one that is being answered.
let isPlaying = false, owedSteps = 0, needsDrawing = false;
let tabCount = 1, lacksKey = false, unreadySince = null, lastTick = 0;

function send(request, then) {
  waiting.push({ request, then });
  askNext();
}

// A slider that is being dragged makes many changes, of which only the last matters.
function change(values) {
  const last = waiting.at(-1)?.request;
  if (last?.do === "change" && Object.keys(last.values).join() === Object.keys(values).join()) last.values = values;
  else send({ do: "change", values });
}

function askNext() {
  if (asked || socket.readyState !== WebSocket.OPEN) return;
  asked = waiting.shift();
  if (asked) socket.send(JSON.stringify(asked.request));
}

function withTypedArrays(_, value) {
  if (!value?.typed) return value;
  const text = atob(value.base64), bytes = new Uint8Array(text.length);
  for (let n = 0; n < text.length; n++) bytes[n] = text.charCodeAt(n);
  return value.typed === "Uint8Array" ? bytes : new Float64Array(bytes.buffer);
}

socket.onopen = askNext;

socket.onmessage = ({ data }) => {
  const reply = JSON.parse(data, withTypedArrays);
  if (reply.tabs) return (tabCount = reply.tabs);
  if (reply.lacks_key) return (lacksKey = true);
  const { request, then } = asked, stepsBefore = frame?.steps;
  asked = null;
  frame = reply.frame;
  needsDrawing = true;
  if (request.do === "train") owedSteps = Math.max(0, owedSteps - (frame.steps - stepsBefore));
  if (reply.setup) useSetup(reply.setup);
  recordLosses();
  if (reply.problem && request.do === "train") play(false);
  if (reply.problem || !["train", "wait", "explain", "export"].includes(request.do)) $("#problem").textContent = reply.problem ?? "";
  then?.(reply);
  askNext();
};

socket.onclose = ({ reason }) => {
  play(false);
  document.body.classList.add("disconnected");
  $(".board").inert = $(".transport").inert = true;
  $("#problem").textContent = reason || "The playground has stopped. Run “deltarule playground” again, and reload this page. Its address keeps your settings.";
};

function recordLosses() {
  if (losses.at(-1)?.[0] === frame.epochs) losses.pop();
  if (losses.length >= 2000) losses = losses.filter((_, n) => n % 2 === 0);
  losses.push([frame.epochs, ...frame.losses]);
}

function play(isWanted) {
  isPlaying = isWanted;
  owedSteps = Number(isWanted); // So that even the slowest speed starts at once.
  needsDrawing = true;
  $("#play").classList.toggle("playing", isPlaying);
  $("#play span").textContent = isPlaying ? "Pause" : "Play";
}

function showNotice(now) {
  unreadySince = frame && !frame.is_ready ? (unreadySince ?? now) : null;
  let text = tabCount > 1 ? "The playground is also open in another tab. Each tab trains its own network." : "";
  if (lacksKey) text = "To see your table, open the whole address that the command printed.";
  // Loading a compiled engine takes less than this, and needs no word.
  if (unreadySince && now - unreadySince > 400) text = "Compiling the engine for this processor. It takes some seconds, and happens once.";
  if (socket.readyState > WebSocket.OPEN) text = "";
  if ($("#notice").textContent !== text) $("#notice").textContent = text;
}

// A hidden tab gets no ticks, and so does not train. The server works on a frame while the last is drawn.
function tick(now) {
  requestAnimationFrame(tick);
  showNotice(now);
  if (!frame) return;
  if (isPlaying) {
    const speed = setup.values.speed === "inf" ? 1e8 : Number(setup.values.speed);
    owedSteps = Math.min(owedSteps + (speed * (now - lastTick)) / 1000, 1 + speed / 5);
  }
  lastTick = now;
  if (!asked && !frame.is_ready) send({ do: "wait" });
  else if (!asked && owedSteps >= 1) send({ do: "train", steps: Math.floor(owedSteps) });
  if (!needsDrawing) return;
  needsDrawing = false;
  showFigures();
  drawPictures();
  drawNetwork();
}
