// Each image waits in an inert <template>, so the browser decodes only the one on show.
const table = document.getElementById("rows");
const viewer = document.getElementById("viewer");
let current = table.tBodies[0].rows[0];

function show(row) {
  if (!row || !viewer) return;
  current.removeAttribute("aria-current");
  current = row;
  row.setAttribute("aria-current", "true");
  viewer.replaceChildren(document.getElementById(`view-${row.id}`).content.cloneNode(true));
}

document.addEventListener("click", (event) => {
  const link = event.target.closest("[data-show]");
  if (link) {
    show([...table.tBodies[0].rows].find((row) => row.cells[0].title === link.dataset.show));
    current.scrollIntoView({ block: "nearest" });
    viewer?.scrollIntoView({ block: "nearest" });
    event.preventDefault();
  } else {
    show(event.target.closest("#rows tbody tr"));
  }
});

table.parentNode.addEventListener("keydown", (event) => {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (!step || !viewer) return;
  const visible = [...table.tBodies[0].rows].filter((row) => !row.hidden);
  show(visible[visible.indexOf(current) + step]);
  current.scrollIntoView({ block: "nearest" });
  event.preventDefault();
});

document.getElementById("filter").addEventListener("input", (event) => {
  const words = event.target.value.toLowerCase().split(/\s+/);
  for (const row of table.tBodies[0].rows) {
    const text = row.textContent.toLowerCase();
    row.hidden = !words.every((word) => text.includes(word));
  }
});

show(current);
