"use strict";
// Articles stand in the order of appending, so a parent is always met before its children.
const forest = { children: [] };
const nodes = new Map();
for (const article of document.querySelectorAll("article")) {
  const parent = nodes.get(article.dataset.parent) ?? forest;
  const node = { article, parent, children: [], shown: !article.hidden };
  parent.children.push(node);
  if (node.shown) parent.chosen = node;
  nodes.set(article.id, node);
}
for (const row of document.querySelectorAll("nav a")) nodes.get(row.getAttribute("href").slice(1)).row = row;

let here;

// Shows the path through a node, going on below it the way that was last taken, or else the newest.
function show(target) {
  if (!target.shown) {
    const path = new Set();
    for (let node = target; node !== forest; node = node.parent) path.add(node.parent.chosen = node);
    for (let node = target; node; node = node.chosen ?? node.children.at(-1)) path.add(node);
    for (const node of nodes.values()) {
      if (node.shown === path.has(node)) continue;
      node.shown = !node.shown;
      node.article.hidden = !node.shown;
      node.row.classList.toggle("on", node.shown);
    }
  }
  here?.row.classList.remove("here");
  here = target;
  target.row.classList.add("here");
  target.row.scrollIntoView({ block: "nearest" });
  target.article.scrollIntoView();
}

function step(text, title, sibling) {
  const button = Object.assign(document.createElement("button"), { textContent: text, title, disabled: !sibling });
  button.onclick = () => show(sibling);
  return button;
}

for (const { children } of [forest, ...nodes.values()].filter(node => node.children.length > 1)) {
  children.forEach((node, index) => {
    const branches = Object.assign(document.createElement("span"), { className: "branches" });
    const [before, after] = [children[index - 1], children[index + 1]];
    branches.append(step("‹", "Earlier branch", before), ` ${index + 1}/${children.length} `, step("›", "Later branch", after));
    node.article.firstElementChild.append(branches);
  });
}

function follow(hash) {
  const node = nodes.get(hash.slice(1));
  if (node) show(node);
}
document.querySelector("nav").onclick = event => follow(event.target.closest("a")?.hash ?? "");
window.onhashchange = () => follow(location.hash);
follow(location.hash);

const theme = document.getElementById("theme");
theme.hidden = false;
theme.onclick = () => {
  const style = document.documentElement.style;
  const dark = style.colorScheme ? style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  style.colorScheme = dark ? "light" : "dark";
};
