// A click on a heading of a table.sortable sorts by that column. Blanks stay last.
const collator = new Intl.Collator(undefined, { numeric: true });
for (const heading of document.querySelectorAll("table.sortable thead th")) {
  const button = document.createElement("button");
  button.append(...heading.childNodes);
  heading.append(button);
  heading.addEventListener("click", () => {
    const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
    for (const other of heading.parentNode.cells) other.removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    const body = heading.closest("table").tBodies[0];
    const keyed = [...body.rows].map((row) => {
      const cell = row.cells[heading.cellIndex];
      const text = (cell.dataset.value ?? cell.textContent).trim();
      return { row, text, blank: text === "" || text === "–", number: Number(text) };
    });
    const numeric = keyed.every((key) => key.blank || !Number.isNaN(key.number));
    const compare = (a, b) => (numeric ? a.number - b.number : collator.compare(a.text, b.text));
    keyed.sort((a, b) => (a.blank || b.blank ? a.blank - b.blank : sign * compare(a, b)));
    body.replaceChildren(...keyed.map((key) => key.row));
  });
}
