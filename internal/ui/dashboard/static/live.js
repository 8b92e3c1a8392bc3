// Keeps a page current: fetches it again and swaps the parts marked data-live. Pages work without this script.
"use strict";

const interval = 2000;
const timeout = 10000;
const pause = document.getElementById("pause");
const connection = document.getElementById("connection");
const log = document.getElementById("log");
// What the server last sent for each part, since a part's own markup changes as people open and close things.
const shown = new Map([...document.querySelectorAll("[data-live]")].map((part) => [part, part.innerHTML]));
let paused = false;
// The log shows its end until someone scrolls up.
let following = true;

function follow() {
  if (following) log.scrollTop = log.scrollHeight;
}

// swap replaces a part's content, and keeps what is focused, open and scrolled to.
function swap(part, fresh) {
  const selection = getSelection();
  const selected = !selection.isCollapsed && part.contains(selection.anchorNode);
  if (selected || part.matches(":active") || shown.get(part) === fresh.innerHTML) return;
  shown.set(part, fresh.innerHTML);

  const focused = part.contains(document.activeElement) ? document.activeElement.id : "";
  const open = [...part.querySelectorAll("details[open]")].map((details) => details.id);
  const scrolled = [...part.querySelectorAll("pre[id]")].map((pre) => [pre.id, pre.scrollTop]);
  part.replaceChildren(...fresh.childNodes);
  for (const id of open) document.getElementById(id)?.setAttribute("open", "");
  for (const [id, top] of scrolled) document.getElementById(id)?.scrollTo({ top });
  if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
  if (part === log) follow();
}

async function refresh() {
  const response = await fetch(location.href, { signal: AbortSignal.timeout(timeout) });
  if (response.status === 401) return location.reload();
  if (!response.ok) throw new Error(response.statusText);
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  for (const part of shown.keys()) {
    const fresh = page.getElementById(part.id);
    if (fresh) swap(part, fresh);
  }
  // An order that has had its effect must not be shown again when the run next changes state.
  if (location.search.startsWith("?asked=") && !page.getElementById("asked")) history.replaceState(null, "", location.pathname);
}

async function tick() {
  if (!paused && !document.hidden) {
    try {
      await refresh();
      connection.textContent = "";
    } catch {
      connection.textContent = "Not updating";
    }
  }
  setTimeout(tick, interval);
}

pause.hidden = false;
pause.addEventListener("click", () => {
  paused = !paused;
  pause.textContent = paused ? "Resume updates" : "Pause updates";
});
if (log) {
  log.addEventListener("scroll", () => {
    following = log.scrollHeight - log.scrollTop - log.clientHeight < 24;
  });
  addEventListener("resize", follow);
  follow();
}
setTimeout(tick, interval);
