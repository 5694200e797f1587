// The server draws and escapes the messages; this script only fetches them and sends what the user does.
const byId = (id) => document.getElementById(id);
const GONE = "The stand-in has stopped.";
let channel = new URLSearchParams(location.search).get("channel") ?? "";
let seen = "";
let thread = null;

async function refresh() {
  const response = await fetch(`/view?${new URLSearchParams({ channel, seen })}`);
  if (!response.ok) byId("problem").textContent = await response.text();
  if (response.status !== 200) return;
  const view = await response.json();
  const atBottom = innerHeight + scrollY >= document.body.scrollHeight - 40;
  ({ channel, revision: seen } = view);
  for (const part of ["channels", "messages"]) {
    // Redrawing unchanged messages would take away a selection or a click in progress.
    if (byId(part).drawn !== view[part]) byId(part).innerHTML = byId(part).drawn = view[part];
  }
  if (atBottom) scrollTo(0, document.body.scrollHeight);
}

async function poll() {
  await refresh().catch(() => (byId("problem").textContent = GONE));
  setTimeout(poll, 300);
}

async function act(action) {
  const response = await fetch("/act", {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify({ channel, ...action }),
  });
  byId("problem").textContent = await response.text();
  return response.ok;
}

function replyIn(ts) {
  thread = ts;
  byId("replying").hidden = !ts;
  byId("text").value = ts ? "@stepwatch " : "";
  byId("text").focus();
}

byId("messages").addEventListener("click", ({ target }) => {
  const { ts, button, thread } = target.dataset;
  if (button) act({ ts, button });
  if (thread) replyIn(thread);
});
byId("leave").addEventListener("click", () => replyIn(null));
byId("composer").addEventListener("submit", async (event) => {
  event.preventDefault();
  const text = byId("text").value;
  if (text.trim() && (await act({ text, ts: thread }))) replyIn(null);
});
poll();
