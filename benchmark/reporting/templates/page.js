function sortBy(head) {
  const body = head.closest("table").tBodies[0];
  const sorted = head.getAttribute("aria-sort");
  // The first click puts the best first.
  const isAscending = sorted ? sorted === "descending" : head.dataset.better !== "higher";
  for (const other of head.parentElement.cells) other.removeAttribute("aria-sort");
  head.setAttribute("aria-sort", isAscending ? "ascending" : "descending");
  const sign = isAscending ? 1 : -1;
  body.append(...[...body.rows].sort((first, second) => {
    const [a, b] = [first, second].map(row => row.cells[head.cellIndex]);
    if (a.dataset.value === undefined) return sign * a.textContent.localeCompare(b.textContent);
    const [x, y] = [a, b].map(cell => parseFloat(cell.dataset.value));
    return isNaN(x) || isNaN(y) ? isNaN(x) - isNaN(y) : sign * (x - y);  // cells without a value stay last
  }));
}

async function copy(button) {
  const code = button.closest(".code").querySelector("pre");
  try {
    await navigator.clipboard.writeText(code.textContent);
    button.textContent = "Copied";
  } catch {  // as in a notebook's frame, or on a server without HTTPS
    getSelection().selectAllChildren(code);
    button.textContent = "Selected: press Ctrl-C";
  }
  setTimeout(() => button.textContent = "Copy", 2000);
}

function goTo(event) {
  event.preventDefault();  // in a notebook's frame, the link would lead to the notebook
  const target = document.getElementById(event.currentTarget.hash.slice(1));
  for (let part = target; part; part = part.parentElement) if (part.tagName === "DETAILS") part.open = true;
  target.scrollIntoView();
}

for (const button of document.querySelectorAll("th button")) button.onclick = () => sortBy(button.parentElement);
for (const button of document.querySelectorAll("button.copy")) button.onclick = () => copy(button);
for (const link of document.querySelectorAll("a[href^='#']")) link.onclick = goTo;
for (const link of document.querySelectorAll("a.png")) link.href = link.closest("figure").querySelector("img").src;
for (const image of document.querySelectorAll(".wide img")) image.onclick = () => image.classList.toggle("enlarged");

for (const box of document.querySelectorAll(".scroll:has(table)")) {
  const hint = Object.assign(document.createElement("p"), { className: "more-hint", hidden: true });
  hint.textContent = "Scroll sideways for more columns.";
  box.before(hint);
  new ResizeObserver(() => hint.hidden = box.scrollWidth <= box.clientWidth + 1).observe(box);
}

let folded = [];
onbeforeprint = () => {
  folded = [...document.querySelectorAll("details:not([open])")];
  for (const part of folded) part.open = true;
};
onafterprint = () => folded.forEach(part => part.open = false);
