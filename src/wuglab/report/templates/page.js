// A study's text only ever enters the page through textContent and Option.
const byId = (id) => document.getElementById(id);
const dataOf = (name) => JSON.parse(byId(`${name}-data`).textContent);

function add(parent, tag, text = "") {
  const element = parent.appendChild(document.createElement(tag));
  element.textContent = text;
  return element;
}

// Its direction is that of most of its letters, not counting a name in braces.
function addSentence(parent, text) {
  const letters = text.replace(/\{[^{}]*\}/g, "").match(/\p{L}/gu) ?? [];
  const rightToLeft = letters.filter((letter) => /[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]/.test(letter));
  add(parent, "bdi", text).dir = 2 * rightToLeft.length > letters.length ? "rtl" : "ltr";
}

// Now, and again after Back, when a browser may have put other values into the controls.
function keepInStep(draw) {
  draw();
  addEventListener("pageshow", () => setTimeout(draw));
}

// A link may lead into a fold, which older browsers leave shut.
function unfold() {
  const target = byId(decodeURIComponent(location.hash.slice(1)));
  const fold = target?.closest("details");
  if (!fold || fold.open) return;
  fold.open = true;
  target.scrollIntoView();
}
addEventListener("hashchange", unfold);
keepInStep(unfold);

document.documentElement.classList.add("with-scripts");
let openedForPrint = [];
addEventListener("beforeprint", () => {
  openedForPrint = [...document.querySelectorAll("details:not([open])")];
  for (const fold of openedForPrint) fold.open = true;
});
addEventListener("afterprint", () => openedForPrint.forEach((fold) => (fold.open = false)));
