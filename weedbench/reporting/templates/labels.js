// Greedy placement of the labels of a chart. All lengths are CSS pixels, and a box has left, top, right and bottom.

const LABEL_GAP = 7; // between a point's centre and any label
const RING_RATIO = 1.22; // between the radii of successive rings of candidate positions
const DIRECTION_COUNT = 24; // on each ring
// Each counts as extra distance between a label and its point. A vertical leader line would overlap the interval's bar.
const PENALTIES = { coveredLine: 14, verticalLeader: 20, ambiguity: 25, crossedPoint: 40, crossedLabel: 90 };

function clamp(value, min, max) {
  return Math.min(Math.max(value, min), max);
}

function createBox(x, y, halfWidth, halfHeight) {
  return { left: x - halfWidth, top: y - halfHeight, right: x + halfWidth, bottom: y + halfHeight };
}

function doBoxesOverlap(a, b) {
  return a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
}

// Return the position in `box` that is nearest to `point`, and its distance.
function findNearestPosition(box, point) {
  const x = clamp(point.x, box.left, box.right);
  const y = clamp(point.y, box.top, box.bottom);
  return { x, y, distance: Math.hypot(x - point.x, y - point.y) };
}

// Return whether the segment from `start` to `end` passes through `box`, by the separating axis test.
function doesSegmentCross(start, end, box) {
  if (Math.max(start.x, end.x) <= box.left || Math.min(start.x, end.x) >= box.right) return false;
  if (Math.max(start.y, end.y) <= box.top || Math.min(start.y, end.y) >= box.bottom) return false;
  const [dx, dy] = [end.x - start.x, end.y - start.y];
  const centerOffset = dx * (box.top + box.bottom - 2 * start.y) - dy * (box.left + box.right - 2 * start.x);
  return Math.abs(centerOffset) < Math.abs(dx) * (box.bottom - box.top) + Math.abs(dy) * (box.right - box.left);
}

// List boxes for the label on rings around `point`, moved into `bounds`. The nearest and most level come first.
function listCandidates(point, bounds) {
  const [halfWidth, halfHeight] = [point.label.offsetWidth / 2 + 1, point.label.offsetHeight / 2 + 1];
  const candidates = [];
  for (let radius = 1.45 * LABEL_GAP; radius < bounds.bottom; radius *= RING_RATIO) {
    for (let index = 0; index < DIRECTION_COUNT; index++) {
      const angle = (2 * Math.PI * index) / DIRECTION_COUNT;
      const offsetX = radius * Math.cos(angle) + halfWidth * clamp(2 * Math.cos(angle), -1, 1);
      const offsetY = radius * Math.sin(angle) + halfHeight * clamp(1.3 * Math.sin(angle), -1, 1);
      const x = clamp(point.x + offsetX, bounds.left + halfWidth, bounds.right - halfWidth);
      const y = clamp(point.y + offsetY, bounds.top + halfHeight, bounds.bottom - halfHeight);
      const box = createBox(x, y, halfWidth, halfHeight);
      const anchor = findNearestPosition(box, point);
      candidates.push({ point, box, anchor, cost: anchor.distance + 0.3 * Math.abs(y - point.y) });
    }
  }
  return candidates.sort((a, b) => a.cost - b.cost);
}

function computePenalty({ point, box, anchor }, points, placements, lineBoxes) {
  let penalty = PENALTIES.coveredLine * lineBoxes.filter((lineBox) => doBoxesOverlap(box, lineBox)).length;
  if (point.interval && Math.abs(anchor.x - point.x) < 0.3 * anchor.distance) penalty += PENALTIES.verticalLeader;
  for (const other of points) {
    if (other === point) continue;
    if (doesSegmentCross(point, anchor, other.markerBox)) penalty += PENALTIES.crossedPoint;
    if (doBoxesOverlap(box, other.surroundingBox)) penalty += PENALTIES.ambiguity;
  }
  for (const other of placements) {
    const isCrossed = doesSegmentCross(point, anchor, other.box) || doesSegmentCross(other.point, other.anchor, box);
    if (isCrossed) penalty += PENALTIES.crossedLabel;
  }
  return penalty;
}

// Choose the cheapest free candidate of each of `points` in turn. A point without one gets no placement.
function placeInOrder(points, markerBoxes, lineBoxes) {
  const obstacles = [...markerBoxes];
  const placements = [];
  for (const point of points) {
    let best = { cost: Infinity };
    for (const candidate of point.candidates) {
      if (candidate.cost >= best.cost) break;
      if (obstacles.some((obstacle) => doBoxesOverlap(candidate.box, obstacle))) continue;
      const cost = candidate.cost + computePenalty(candidate, points, placements, lineBoxes);
      if (cost < best.cost) best = { ...candidate, cost };
    }
    if (!best.box) continue;
    obstacles.push(best.box);
    placements.push(best);
  }
  return placements;
}

// Return a placement for each of `points` that has a `label` and room in `bounds`: the `point`, a `box` that covers no
// point and no other label, and the `anchor` of its leader line. Labels avoid `lineBoxes` where they can.
// The result is the cheapest of several placement orders.
function placeLabels(points, bounds, lineBoxes) {
  const markerBoxes = points.map((point) => createBox(point.x, point.y, LABEL_GAP, LABEL_GAP));
  const labelledPoints = points.filter((point) => point.label);
  for (const point of labelledPoints) point.candidates = listCandidates(point, bounds);
  const orders = [() => 0, (a, b) => b.y - a.y, (a, b) => a.x - b.x, (a, b) => b.x - a.x];
  const layouts = orders.map((order) => placeInOrder(labelledPoints.toSorted(order), markerBoxes, lineBoxes));
  const sumCosts = (placements) => placements.reduce((sum, { cost }) => sum + cost ** 2, 0);
  return layouts.sort((a, b) => b.length - a.length || sumCosts(a) - sumCosts(b))[0];
}
