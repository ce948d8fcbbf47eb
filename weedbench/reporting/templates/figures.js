// The side-by-side viewers and the before/after sliders.

for (const viewer of document.querySelectorAll(".viewer")) {
  const urls = JSON.parse(viewer.querySelector("script").textContent);
  for (const image of viewer.querySelectorAll("img")) image.src = urls[image.dataset.image];
  const checkboxes = viewer.querySelectorAll("input");
  const showSelection = () => {
    viewer.querySelectorAll(".panels").forEach((panels, index) => (panels.hidden = index !== viewer.sample.selectedIndex));
    for (const column of viewer.querySelectorAll("[data-pipeline]")) {
      column.hidden = !checkboxes[column.dataset.pipeline].checked;
    }
  };
  viewer.addEventListener("change", showSelection);
  showSelection();
}

for (const input of document.querySelectorAll(".slider input")) {
  input.addEventListener("input", () => input.parentNode.style.setProperty("--position", `${input.value}%`));
}
