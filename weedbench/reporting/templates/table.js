// Sorting, filtering and column selection. A table's cells are the only data source, for its chart too.

const COLORS = {{ colors | tojson }};

function getValue(cell) {
  return "value" in cell.dataset ? Number(cell.dataset.value) : null;
}

// Sort the rows by the column of `heading`, with empty cells last.
function sortRows(table, heading, order) {
  const sign = order === "ascending" ? 1 : -1;
  const entries = [...table.tBodies[0].rows].map((row) => {
    const cell = row.cells[heading.cellIndex];
    return { row, text: cell.textContent, value: getValue(cell), isEmpty: cell.textContent === "-" };
  });
  const compareValues = (a, b) => a.value - b.value || a.text.localeCompare(b.text);
  entries.sort((a, b) => a.isEmpty - b.isEmpty || sign * compareValues(a, b) || a.row.dataset.index - b.row.dataset.index);
  for (const { row } of entries) table.tBodies[0].append(row);
  for (const cell of heading.parentNode.cells) cell.ariaSort = cell === heading ? order : null;
}

function enableSorting(table) {
  [...table.tBodies[0].rows].forEach((row, index) => (row.dataset.index = index));
  table.tHead.addEventListener("click", ({ target }) => {
    const heading = target.closest("th");
    const reversedOrders = { ascending: "descending", descending: "ascending" };
    if (heading) sortRows(table, heading, reversedOrders[heading.ariaSort] ?? heading.dataset.order);
  });
}

class TableExplorer {
  constructor(root) {
    this.table = root.querySelector("table");
    this.headings = [...this.table.tHead.rows[0].cells];
    this.rows = [...this.table.tBodies[0].rows]; // in rank order
    this.form = root.querySelector("form");
    this.status = root.querySelector("[role=status]");
    this.chart = root.querySelector(".chart");
    this.axes = this.chart?.querySelector("form").elements;

    root.addEventListener("submit", (event) => event.preventDefault());
    root.addEventListener("input", () => this.updateViews());
    this.form.elements.chooser.addEventListener("click", () => this.toggleColumnChooser());
    if (!this.chart) return;
    this.table.tHead.addEventListener("click", ({ target }) => this.plotColumn(target.closest("th")));
    root.addEventListener("pointerover", ({ target }) => highlightRow(root, target.closest("[data-index]")));
    root.addEventListener("pointerleave", () => highlightRow(root, null));
    // This also draws a chart when its section opens. Drawing changes the height, so it waits for the next frame.
    new ResizeObserver(() => {
      if (this.chart.clientWidth !== this.chartWidth) requestAnimationFrame(() => this.updateChart());
    }).observe(this.chart);
  }

  isOnSelectedHardware(heading) {
    return !("hardware" in heading.dataset) || heading.dataset.hardware === this.form.elements.hardware.value;
  }

  findHeading(key) {
    return this.headings.find((heading) => heading.dataset.key === key && this.isOnSelectedHardware(heading));
  }

  toggleColumnChooser() {
    const chooser = this.form.querySelector(".columns");
    chooser.hidden = !chooser.hidden;
    this.form.elements.chooser.ariaExpanded = !chooser.hidden;
  }

  plotColumn(heading) {
    const kind = heading?.dataset.kind;
    if (kind !== "score" && kind !== "cost") return;
    this.axes[kind].value = heading.dataset.key;
    this.updateChart();
  }

  updateViews() {
    this.updateColumns();
    this.updateRows();
    if (this.chart) this.updateChart();
  }

  updateColumns() {
    const hiddenKeys = [...this.form.querySelectorAll("[type=checkbox]:not(:checked)")].map((box) => box.value);
    for (const heading of this.headings) {
      const isHidden = hiddenKeys.includes(heading.dataset.key) || !this.isOnSelectedHardware(heading);
      if (isHidden === heading.hidden) continue;
      for (const row of [heading.parentNode, ...this.rows]) row.cells[heading.cellIndex].hidden = isHidden;
    }
    const sorted = this.headings.find((heading) => heading.ariaSort);
    if (sorted && !this.isOnSelectedHardware(sorted)) {
      sortRows(this.table, this.findHeading(sorted.dataset.key), sorted.ariaSort);
    }
  }

  // Show the rows that have every word of the filter and meet every limit. An unmeasured cost meets no limit.
  updateRows() {
    const words = this.form.elements.filter.value.toLowerCase().split(/\s+/);
    const textHeadings = this.headings.filter((heading) => heading.dataset.kind === "text");
    const limits = [...this.form.querySelectorAll("[data-limit]")]
      .filter((input) => input.value)
      .map((input) => ({ index: this.findHeading(input.dataset.limit).cellIndex, max: input.valueAsNumber }));
    for (const row of this.rows) {
      const texts = textHeadings.filter((heading) => !heading.hidden).map(({ cellIndex }) => row.cells[cellIndex].textContent);
      const hasWords = words.every((word) => texts.join(" ").toLowerCase().includes(word));
      const meetsLimits = limits.every(({ index, max }) => (getValue(row.cells[index]) ?? Infinity) <= max);
      row.hidden = !(hasWords && meetsLimits);
    }
    const shownCount = this.rows.filter((row) => !row.hidden).length;
    this.status.textContent = shownCount < this.rows.length ? `${shownCount} of ${this.rows.length} rows match.` : "";
  }

  updateChart() {
    this.chartWidth = this.chart.closest("details:not([open])") ? 0 : this.chart.clientWidth;
    if (!this.chartWidth) return;
    const [name, score, cost] = ["name", this.axes.score.value, this.axes.cost.value].map((key) => this.findHeading(key));
    const points = this.rows
      .filter((row) => !row.hidden)
      .map((row) => ({
        index: row.dataset.index,
        color: COLORS[row.dataset.index % COLORS.length],
        name: row.cells[name.cellIndex].textContent,
        cost: getValue(row.cells[cost.cellIndex]),
        score: getValue(row.cells[score.cellIndex]),
        interval: row.cells[score.cellIndex].dataset.interval?.split(" ").map(Number),
      }));
    drawParetoChart(this.chart, points, score.textContent, cost.textContent, cost.dataset.hardware);
  }
}

// Highlight the row, point and label that have the index of `element`.
function highlightRow(root, element) {
  for (const other of root.querySelectorAll("[data-index]")) {
    other.classList.toggle("highlighted", other.dataset.index === element?.dataset.index);
  }
}

document.querySelectorAll(".sortable").forEach(enableSorting);
document.querySelectorAll(".explorer").forEach((root) => new TableExplorer(root));
