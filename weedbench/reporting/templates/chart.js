// The Pareto chart: score against cost on a logarithmic axis, as SVG with an HTML label for each point.

const MAX_LABEL_COUNT = {{ max_label_count }};
const MAX_LINE_LENGTH = 22; // a longer name breaks after its first comma
const MIN_PLOT_HEIGHT = 420;
const MAX_LABEL_DENSITY = 0.17; // the fraction of the plot's area that labels may fill
const MARGINS = { left: 44, top: 22, right: 4, bottom: 40 };

function appendShape(parent, tag, attributes, text = "") {
  const shape = parent.appendChild(document.createElementNS("http://www.w3.org/2000/svg", tag));
  for (const [name, value] of Object.entries(attributes)) shape.setAttribute(name, value);
  shape.textContent = text;
  return shape;
}

// Return the non-dominated points, by ascending cost.
function computeParetoFront(points) {
  const front = [];
  for (const point of points.toSorted((a, b) => a.cost - b.cost || b.score - a.score)) {
    if (!front.length || point.score > front.at(-1).score) front.push(point);
  }
  return front;
}

// Return the range of `values`, widened by `padding` times its length and to at least `minLength`.
function padRange(values, padding, minLength) {
  const [min, max] = [Math.min(...values), Math.max(...values)];
  const margin = Math.max(padding * (max - min), (minLength - max + min) / 2);
  return [min - margin, max + margin];
}

function createScoreAxis(points, bounds) {
  const [low, high] = padRange(points.flatMap((point) => [point.score, ...(point.interval ?? [])]), 0.07, 0.02);
  const magnitude = 10 ** Math.floor(Math.log10((high - low) / 7));
  const step = magnitude * [1, 2, 5, 10].find((factor) => factor * magnitude >= (high - low) / 7);
  const decimals = Math.max(0, Math.ceil(-Math.log10(step) - 1e-9));
  const ticks = [];
  for (let index = Math.ceil(low / step); index * step <= high; index++) {
    ticks.push({ value: index * step, text: (index * step).toFixed(decimals) });
  }
  return { ticks, scale: (score) => bounds.bottom - ((score - low) / (high - low)) * (bounds.bottom - bounds.top) };
}

function createCostAxis(points, bounds) {
  const [low, high] = padRange(points.map((point) => Math.log10(point.cost)), 0.14, 1);
  const decadeWidth = (bounds.right - bounds.left) / (high - low);
  const factors = decadeWidth > 170 ? [1, 2, 5] : decadeWidth > 100 ? [1, 3] : [1];
  const format = new Intl.NumberFormat("en", { notation: high > 5 ? "compact" : "standard", maximumSignificantDigits: 1 });
  const scale = (cost) => bounds.left + (Math.log10(cost) - low) * decadeWidth;
  const values = [];
  for (let exponent = Math.floor(low); exponent <= high; exponent++) {
    values.push(...factors.map((factor) => factor * 10 ** exponent));
  }
  const shownValues = values.filter((value) => scale(value) >= bounds.left && scale(value) <= bounds.right - 16);
  return { ticks: shownValues.map((value) => ({ value, text: format.format(value) })), scale };
}

function drawAxes(svg, bounds, costAxis, scoreAxis, costTitle, scoreTitle) {
  for (const { value, text } of costAxis.ticks) {
    const x = costAxis.scale(value);
    appendShape(svg, "path", { class: "gridline", d: `M${x} ${bounds.top}V${bounds.bottom}` });
    appendShape(svg, "text", { x, y: bounds.bottom + 15, "text-anchor": "middle" }, text);
  }
  for (const { value, text } of scoreAxis.ticks) {
    const y = scoreAxis.scale(value);
    appendShape(svg, "path", { class: "gridline", d: `M${bounds.left} ${y}H${bounds.right}` });
    appendShape(svg, "text", { x: bounds.left - 6, y: y + 4, "text-anchor": "end" }, text);
  }
  appendShape(svg, "path", { fill: "none", stroke: "#8b978f", d: `M${bounds.left} ${bounds.top}V${bounds.bottom}H${bounds.right}` });
  appendShape(svg, "text", { x: 0, y: 13 }, scoreTitle);
  const center = (bounds.left + bounds.right) / 2;
  appendShape(svg, "text", { x: center, y: bounds.bottom + 34, "text-anchor": "middle" }, `${costTitle}, logarithmic`);
}

function drawPoint(svg, point, isOptimal, costAxis, scoreAxis) {
  const [x, y] = [costAxis.scale(point.cost), scoreAxis.scale(point.score)];
  const attributes = { class: isOptimal ? "point optimal" : "point", color: point.color, "data-index": point.index };
  const group = appendShape(svg, "g", attributes);
  appendShape(group, "title", {}, point.name);
  if (point.interval) {
    const [bottom, top] = point.interval.map(scoreAxis.scale);
    appendShape(group, "path", { class: "interval", d: `M${x - 3} ${top}h6m-3 0V${bottom}m-3 0h6` });
    point.intervalBox = { left: x - 3, top, right: x + 3, bottom };
  }
  appendShape(group, "circle", { cx: x, cy: y, r: 4 });
  Object.assign(point, { x, y, group, markerBox: createBox(x, y, 4, 4), surroundingBox: createBox(x, y, 12, 10) });
}

function appendLabel(plot, point) {
  point.label = plot.appendChild(document.createElement("span"));
  const text = point.name.length > MAX_LINE_LENGTH ? point.name.replace(", ", ",\n") : point.name;
  for (const part of text.split(/(?<=[:=])/)) point.label.append(part, document.createElement("wbr"));
  point.label.className = "label";
  point.label.dataset.index = point.index;
  point.label.style.color = point.color;
}

// Move each label beside its point, and remove those that have no room. Return the number that remain.
function arrangeLabels(points, bounds, lineBoxes) {
  const placements = placeLabels(points, bounds, lineBoxes);
  for (const { point: { label, group, x, y }, box, anchor } of placements) {
    Object.assign(label.style, { left: `${box.left + 1}px`, top: `${box.top + 1}px` });
    group.prepend(appendShape(group, "path", { class: "leader", d: `M${x} ${y}L${anchor.x} ${anchor.y}` }));
  }
  for (const point of points) if (!placements.some((placement) => placement.point === point)) point.label?.remove();
  return placements.length;
}

// Draw `points`, and return the number that have a label. The plot grows in height with the area of the labels.
function drawPlot(plot, points, front, scoreTitle, costTitle) {
  const prioritizedPoints = [...new Set([...front, ...points])];
  const labelledPoints = prioritizedPoints.slice(0, MAX_LABEL_COUNT);
  for (const point of labelledPoints) appendLabel(plot, point);
  const labelArea = labelledPoints.reduce((sum, { label }) => sum + label.offsetWidth * label.offsetHeight, 0);
  const width = plot.clientWidth;
  const height = Math.max(MIN_PLOT_HEIGHT, labelArea / MAX_LABEL_DENSITY / (width - MARGINS.left));
  plot.style.height = `${height}px`;
  const svg = appendShape(plot, "svg", { width, height });
  plot.prepend(svg);

  const bounds = { ...MARGINS, right: width - MARGINS.right, bottom: height - MARGINS.bottom };
  const [costAxis, scoreAxis] = [createCostAxis(points, bounds), createScoreAxis(points, bounds)];
  drawAxes(svg, bounds, costAxis, scoreAxis, costTitle, scoreTitle);
  const frontLine = appendShape(svg, "path", { class: "front" });
  for (const point of prioritizedPoints.toReversed()) drawPoint(svg, point, front.includes(point), costAxis, scoreAxis);
  const steps = front.map(({ x, y }) => `H${x}V${y}`).join("");
  frontLine.setAttribute("d", `M${front[0].x} ${front[0].y}${steps}H${bounds.right}`);
  const frontBoxes = front.map(({ x, y }, index) => ({ left: x, right: front[index + 1]?.x ?? width, top: y, bottom: y }));
  const intervalBoxes = points.flatMap((point) => point.intervalBox ?? []);
  return arrangeLabels(prioritizedPoints, { ...bounds, left: bounds.left + 2 }, [...frontBoxes, ...intervalBoxes]);
}

// Draw the chart and caption of `figure`. `candidates` are in rank order; their `cost` and `score` may be null.
function drawParetoChart(figure, candidates, scoreTitle, costTitle, hardware) {
  const plot = figure.querySelector(".plot");
  const points = candidates.filter((point) => point.cost > 0 && point.score !== null);
  const front = computeParetoFront(points);
  const notes = [];
  plot.replaceChildren();
  plot.style.height = "";
  if (points.length) {
    const labelCount = drawPlot(plot, points, front, scoreTitle, costTitle);
    notes.push("Filled points form the Pareto front.");
    if (points.some((point) => point.interval)) notes.push("Bars are 95% intervals.");
    if (hardware) notes.push(`Measured on ${hardware}.`);
    if (labelCount < points.length) notes.push(`${labelCount} of ${points.length} points are named; filter to name others.`);
  }
  const omittedCount = candidates.length - points.length;
  if (omittedCount) notes.push(`Not plotted: ${omittedCount} of ${candidates.length} rows, for lack of this score or cost.`);
  figure.querySelector("figcaption").textContent = notes.join(" ") || "No row to plot.";
  plot.ariaLabel = `${scoreTitle} against ${costTitle}. Pareto front: ${front.map((point) => point.name).join("; ")}`;
}
