"use strict";
// Words go in through textContent. Only the pictures are markup, and Qt escaped the text in them.
const byId = (id) => document.getElementById(id);
const course = JSON.parse(byId("data").textContent);
const desktop = matchMedia("(min-width: 761px)");
const dark = matchMedia("(prefers-color-scheme: dark)");
const reducedMotion = matchMedia("(prefers-reduced-motion: reduce)");
const picked = new Map();
let position = -1;
let film = null;
let frame = 0;
let timer = null;

function element(tag, className, text) {
  return Object.assign(document.createElement(tag), { className, textContent: text ?? "" });
}

async function unpack(packed) {
  const bytes = Uint8Array.from(atob(packed), (letter) => letter.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

function placed(node, box) {
  ["left", "top", "width", "height"].forEach((side, index) => node.style.setProperty(`--${side}`, `${box[index]}%`));
  byId("stage").append(node);
  return node;
}

function buildStage() {
  byId("stage").replaceChildren();
  for (const pane of film.panes) {
    pane.svg = document.createElementNS("http://www.w3.org/2000/svg", "svg");
    pane.svg.setAttribute("role", "img");
    pane.svg.setAttribute("aria-label", pane.label);
    placed(element("div", `pane ${pane.kind}${pane.highlighted ? " highlighted" : ""}`), pane.box).append(pane.svg);
    if (pane.captions.length) pane.caption = placed(element("p", "caption"), pane.captionBox);
  }
  byId("enlarge").hidden = !byId("stage").querySelector(".picture, .page");
}

function draw() {
  const device = desktop.matches ? "desktop" : "phone";
  const said = new Set();
  for (const pane of film?.panes ?? []) {
    const picture = pane.takes[`${device} ${dark.matches ? "dark" : "light"}`][frame];
    pane.svg.setAttribute("viewBox", `0 0 ${pane.sizes[device].join(" ")}`);
    if (picture !== pane.shown) pane.svg.innerHTML = film.pictures[picture].map((piece) => film.pieces[piece]).join("");
    pane.shown = picture;
    if (pane.caption) pane.caption.textContent = said.has(pane.captions[frame]) ? "" : pane.captions[frame];
    said.add(pane.captions[frame]);
  }
}

function playFrom(wanted) {
  const { durations } = course.steps[position];
  clearTimeout(timer);
  frame = Math.min(wanted, durations.length - 1);
  timer = frame < durations.length - 1 ? setTimeout(() => playFrom(frame + 1), durations[frame]) : null;
  byId("play").textContent = timer ? "Skip to the end" : "Play again";
  draw();
  byId("stage").dataset.state = timer ? "playing" : "still";
}

function showQuestion() {
  const { choices, answer } = course.steps[position];
  const choice = picked.get(position);
  [...byId("choices").children].forEach((button, index) => {
    button.className = choice === undefined ? "" : index === answer ? "right" : index === choice ? "wrong" : "";
    button.setAttribute("aria-pressed", index === choice);
  });
  const correction = answer in choices ? `Not quite. The answer is: ${choices[answer]}` : "The next step tells.";
  byId("verdict").textContent = choice === undefined ? "" : choice === answer ? "Right." : correction;
}

function word({ text, term }) {
  if (!term) return text;
  const link = element("a", "", text);
  link.href = `#${position + 1}`;
  link.title = course.glossary[term];
  link.onclick = (event) => {
    event.preventDefault();
    const box = byId("definition");
    box.hidden = !box.hidden && box.firstChild.textContent === term;
    box.replaceChildren(element("b", "", term), `: ${course.glossary[term]}`);
  };
  return link;
}

function showWords(step) {
  byId("lesson").textContent = step.title ? step.lesson : "";
  byId("title").textContent = step.title || step.lesson;
  byId("text").replaceChildren(...step.text.map(word));
  byId("definition").hidden = true;
  byId("source").textContent = step.source;
  byId("question").hidden = !step.choices.length;
  byId("choices").replaceChildren(...step.choices.map((choice, index) => {
    const button = element("button", "", choice);
    button.onclick = () => { picked.set(position, index); showQuestion(); };
    return button;
  }));
  showQuestion();
  byId("contents").value = position;
  byId("count").textContent = `${position + 1} / ${course.steps.length}`;
  byId("back").disabled = position === 0;
  byId("next").disabled = position === course.steps.length - 1;
  byId("play").hidden = step.durations.length < 2;
}

async function show(wanted) {
  wanted = Math.max(0, Math.min(course.steps.length - 1, wanted));
  if (wanted === position) return;
  const step = course.steps[wanted];
  const animate = wanted > position && !reducedMotion.matches;
  clearTimeout(timer);
  [position, film] = [wanted, null];
  byId("stage").dataset.state = "loading";
  showWords(step);
  history.replaceState(null, "", `#${position + 1}`);
  scrollTo(0, 0);
  if (document.activeElement !== byId("contents")) byId("title").focus(); // a screen reader goes on from here
  const unpacked = await unpack(step.frames);
  if (position !== wanted) return;
  film = unpacked;
  byId("stage").style.setProperty("--across", step.stage[0]);
  byId("stage").style.setProperty("--down", step.stage[1]);
  buildStage();
  playFrom(animate ? 0 : Infinity);
}

course.steps.forEach((step, index) => {
  if (step.first) byId("contents").append(Object.assign(element("optgroup", ""), { label: step.lesson }));
  byId("contents").lastChild.append(new Option(`${index + 1}. ${step.title || step.lesson}`, index));
});
byId("contents").onchange = (event) => show(Number(event.target.value));
byId("back").onclick = () => show(position - 1);
byId("next").onclick = () => show(position + 1);
byId("play").onclick = () => film && playFrom(timer ? Infinity : 0);
byId("enlarge").onclick = () => byId("enlarge").setAttribute("aria-pressed", byId("stage").classList.toggle("enlarged"));
desktop.onchange = dark.onchange = draw;
document.onkeydown = (event) => {
  const scrollsSideways = event.target.matches(".pane") && event.key.startsWith("Arrow");
  if (event.ctrlKey || event.metaKey || event.altKey || event.target === byId("contents") || scrollsSideways) return;
  const id = { ArrowLeft: "back", PageUp: "back", ArrowRight: "next", PageDown: "next", r: "play" }[event.key];
  const button = id ? byId(id) : /^[1-4]$/.test(event.key) && byId("choices").children[event.key - 1];
  if (!button) return;
  event.preventDefault();
  button.click();
};
const showFromAddress = () => show((parseInt(location.hash.slice(1), 10) || 1) - 1);
onhashchange = showFromAddress;
document.title = course.title;
showFromAddress();
