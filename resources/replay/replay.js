"use strict";
// All text goes in through textContent, so no token is ever read as markup.
const byId = (id) => document.getElementById(id);
const run = JSON.parse(byId("run").textContent);
const PHASES = ["draft", "verify", "judge", "commit"];
const [VERIFY, JUDGE] = [1, 2];
const last = run.steps.length - 1;
let position = 0;
let timer = null;

function span(text, classes, why) {
  const element = document.createElement("span");
  element.textContent = text;
  element.className = classes;
  if (why) element.onclick = () => { byId("why").textContent = why; };
  return element;
}

function drawText(step) {
  const box = byId("text");
  box.replaceChildren(span(run.prompt + "\n", "prompt"));
  if (position > 0) box.append(span(run.first, "chip plain"));
  for (const round of run.rounds.slice(0, step.round + (step.phase >= JUDGE ? 1 : 0) + (step.round < 0 ? 1 : 0))) {
    for (const token of round.text) box.append(span(token.label, `chip ${token.fate}`, token.why));
  }
  if (step.round >= 0 && step.phase < JUDGE) {
    let tip = -1;
    run.rounds[step.round].guesses.forEach((guess, slot) => {
      if (guess.parent !== tip) return;
      tip = slot;
      box.append(span(guess.label, "chip drafted"));
    });
  }
  box.scrollTop = box.scrollHeight;
}

function drawRound(step) {
  const grid = byId("round");
  grid.replaceChildren();
  const told = run.noun === "Round";  // else the server showed no passes, and there is none to draw
  const name = `${run.noun} ${step.round + (told ? 1 : 2)}`;
  byId("heading").textContent = step.round < 0 ? "The prompt" : told ? `${name}: ${PHASES[step.phase]}` : name;
  if (step.round < 0 || !told) return;
  const round = run.rounds[step.round];
  const judged = step.phase >= JUDGE;
  const put = (element, row, column) => { element.style.gridArea = `${row} / ${column}`; grid.append(element); };
  put(span("in", "prompt"), 1, 1);
  put(span("out", "prompt"), 2, 1);
  put(span(round.last, "chip plain"), 1, 2);
  round.guesses.forEach((guess, slot) => {
    const after = round.tree ? `${guess.parent < 0 ? round.last : round.guesses[guess.parent].label} › ` : "";
    put(span(after + guess.label, `chip ${judged ? guess.fate : "drafted"}`, judged && guess.why), 1, slot + 3);
  });
  if (step.phase < VERIFY) return;
  // In a chain an output stands below the guess that it judges; in a tree, below its own input.
  round.outputs.forEach((output, row) => {
    put(span(output.label, `chip ${judged ? output.fate : "plain"}`, judged && output.why), 2, row + (round.tree ? 2 : 3));
  });
}

function show(wanted) {
  position = Math.max(0, Math.min(last, wanted));
  const step = run.steps[position];
  drawText(step);
  drawRound(step);
  byId("say").textContent = step.say;
  byId("why").textContent = "Click a token to see why it was kept or dropped.";
  byId("position").value = position;
  byId("figures").querySelectorAll("b").forEach((figure, index) => { figure.textContent = step.figures[index]; });
}

function setPlaying(playing) {
  clearInterval(timer);
  timer = playing ? setInterval(() => (position < last ? show(position + 1) : setPlaying(false)), 1000) : null;
  byId("play").textContent = playing ? "Pause" : "Play";
}

function nextRejection() {
  const found = run.steps.findIndex((step, index) => index > position && step.phase === JUDGE
    && run.rounds[step.round].guesses.some((guess) => guess.fate === "rejected"));
  return found < 0 ? position : found;
}

const moves = { start: () => 0, back: () => position - 1, forward: () => position + 1, rejection: nextRejection, end: () => last };
const keys = { Home: "start", ArrowLeft: "back", PageUp: "back", ArrowRight: "forward", PageDown: "forward", n: "rejection", End: "end" };
for (const [id, move] of Object.entries(moves)) byId(id).onclick = () => { setPlaying(false); show(move()); };
byId("play").onclick = () => setPlaying(!timer);
byId("position").max = last;
byId("position").oninput = (event) => show(Number(event.target.value));
document.onkeydown = (event) => {
  if (!keys[event.key] || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  byId(keys[event.key]).click();
};
for (const fate of ["drafted", "accepted", "rejected", "discarded", "correction", "bonus", "revoked"]) {
  byId("legend").append(span(fate, `chip ${fate}`), " ");
}
document.title = byId("title").textContent = run.title;
byId("about").textContent = run.about;
byId("notes").textContent = run.notes;
show(0);
