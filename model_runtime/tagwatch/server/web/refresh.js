// Keeps the page current, and searches as the user types. The server does all the rendering.

const REFRESH_MILLISECONDS = document.querySelector("#machines") ? 5000 : 60000;
let newest = 0;

async function refresh() {
  const request = ++newest;
  let main = null;
  try {
    // Not location.href, which may hold the token; fetch refuses such an address.
    const address = location.origin + location.pathname + location.search;
    const reply = await fetch(address, { signal: AbortSignal.timeout(60000) });
    if (reply.ok) main = new DOMParser().parseFromString(await reply.text(), "text/html").querySelector("main");
  } catch {
    // Shown as a notice, below.
  }
  if (request !== newest) return;
  document.querySelector("#offline").hidden = main !== null;
  if (main) document.querySelector("main").replaceWith(main);
}

document.querySelector("input[type=search]")?.addEventListener("input", (event) => {
  history.replaceState(null, "", event.target.value ? `?q=${encodeURIComponent(event.target.value)}` : "./");
  refresh();
});

setInterval(() => {
  const selecting = !getSelection().isCollapsed;
  if (!document.hidden && !selecting && document.querySelector("[data-refresh]")) refresh();
}, REFRESH_MILLISECONDS);
