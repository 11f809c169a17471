// Keeps the page current by patching it in place, so that focus, open sections and typed text survive.
const main = document.querySelector("main");
const parse = (html) => new DOMParser().parseFromString(html, "text/html");
const loaded = new WeakMap();
let newest = 0, shown = "";

function say(id, text) {
  const line = document.getElementById(id);
  if (line.textContent !== text) line.textContent = text;
}

function patch(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.data !== fresh.data) old.data = fresh.data;
    return;
  }
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || name === "aria-busy" || value === old.getAttribute(name)) continue;
    value === null ? old.removeAttribute(name) : old.setAttribute(name, value);
  }
  if (old.matches("textarea, [data-src]")) return;
  // Nodes are never moved, since a node that is moved loses focus.
  const same = (a, b) => a.nodeName === b.nodeName && a.id === b.id;
  const wanted = [...fresh.childNodes];
  let next = old.firstChild;
  for (const node of wanted) {
    let match = next;
    while (match && !same(match, node) && (node.id || !match.id)) match = match.nextSibling;
    if (!match || !same(match, node)) {
      old.insertBefore(node, next);
      continue;
    }
    while (next !== match) next = drop(next);
    patch(match, node);
    next = match.nextSibling;
  }
  while (next) next = drop(next);
}

function drop(node) {
  const next = node.nextSibling;
  // A round that is being read stays, though newer ones have pushed it off the page.
  if (!node.matches?.("details[open][id^=round-]")) node.remove();
  return next;
}

async function fill() {
  for (const body of main.querySelectorAll("details[open] > [data-src]")) {
    const source = body.dataset.src;
    if (loaded.get(body) === source) continue;
    loaded.set(body, source);
    const page = await fetch(source).then((reply) => reply.text()).then(parse, () => null);
    const part = page?.querySelector("#part, #fault");
    part ? body.replaceChildren(...part.childNodes) : loaded.delete(body);
  }
}

async function refresh() {
  const mine = ++newest;
  try {
    const reply = await fetch(location.href);
    if (!reply.ok) throw new Error();
    const html = await reply.text();
    say("offline", "");
    if (mine !== newest || html === shown) return;
    const page = parse((shown = html));
    document.title = page.title;
    patch(main, page.querySelector("main"));
    fill();
  } catch {
    say("offline", "This page is no longer being updated. Is nextleg serve still running?");
  }
}

async function watch() {
  while (Number(main.dataset.refresh)) {
    await new Promise((wake) => setTimeout(wake, 1000 * (document.hidden ? 15 : main.dataset.refresh)));
    if (!main.querySelector("[aria-busy]")) await refresh();
  }
}

document.addEventListener("submit", async (event) => {
  event.preventDefault();
  const form = event.target, body = new URLSearchParams(new FormData(form, event.submitter));
  if (form.ariaBusy) return;
  form.ariaBusy = "true";
  say("refusal", "");
  let refusal;
  try {
    const reply = await fetch(form.action, { method: "POST", body });
    const text = await reply.text();
    if (!reply.ok) refusal = parse(text).querySelector("#fault")?.textContent ?? text;
    else if (form.id === "follow") location.assign(reply.url);
  } catch {
    refusal = "That was not sent.";
  }
  await refresh();
  form.ariaBusy = null;
  // Only now, since whoever reads it will press again.
  if (refusal) say("refusal", refusal);
  if (!form.isConnected) main.focus({ preventScroll: true });
});
// A link to a closed section opens it.
document.addEventListener("click", (event) => {
  const hash = event.target.closest("a[href^='#']")?.hash;
  const section = hash && document.getElementById(hash.slice(1));
  if (section?.matches("details")) section.open = true;
});
document.addEventListener("toggle", fill, true);
document.addEventListener("visibilitychange", () => document.hidden || !Number(main.dataset.refresh) || refresh());
document.addEventListener("pointerdown", () => say("refusal", ""));
fill();
watch();
