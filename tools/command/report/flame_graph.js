// As flames::frame_kind numbers them.
const frameKinds = {
  own: 0,
  pythonLibrary: 1,
  nativeLibrary: 2,
  plumbing: 3
};

// The log's call stacks, and the bytes that each held at each instant.
class CallTree {
  constructor(flames) {
    this.flames = flames;
  }

  // The last instant that is no later than x, or else the first.
  instantAt(axis, x) {
    return Math.max(0, this.flames[axis].findLastIndex(each => each <= x));
  }

  // A node's names, as numbers, from the innermost out.
  stackOf(node, wantsAll) {
    const {parents, node_names: nodeNames, kinds} = this.flames;
    const names = [];
    for (; node !== 0; node = parents[node]) names.push(nodeNames[node]);
    if (wantsAll) return names;
    const hasPython = names.some(name => kinds[name] === frameKinds.pythonLibrary);
    const leastHidden = hasPython ? frameKinds.nativeLibrary : frameKinds.plumbing;
    const shown = names.filter(name => kinds[name] < leastHidden);
    return shown.length > 0 ? shown : names;
  }

  // A tree of {name, kind, value, children}, where a value includes those of the children.
  liveAt(instant, wantsAll) {
    const {names, kinds, change_ends: ends, changed_nodes: nodes, changed_bytes: changes} =
        this.flames;
    const held = new Float64Array(this.flames.parents.length);
    for (let change = 0; change < ends[instant]; ++change) held[nodes[change]] += changes[change];
    const make = name =>
        ({name: names[name], kind: kinds[name], value: 0, children: [], byName: new Map()});
    const root = make(0);
    held.forEach((value, node) => {
      if (value <= 0) return;
      let branch = root;
      branch.value += value;
      for (const name of this.stackOf(node, wantsAll).reverse()) {
        if (!branch.byName.has(name))
          branch.children.push(branch.byName.set(name, make(name)).get(name));
        branch = branch.byName.get(name);
        branch.value += value;
      }
    });
    return root;
  }
}

// Calls hover(event, node) as the pointer moves, with no node where there is no bar.
function drawFlameGraph(container, root, hover) {
  const shades = ["#f5b971", "#a9cbe8", "#b5dfd0", "#d5dbe2"];
  container.replaceChildren();
  container.onmousemove = event => {
    const bar = event.target.closest(".frame");
    hover(event, bar && d3.select(bar).datum().data);
  };
  container.onmouseleave = event => hover(event);
  if (root.value === 0) return;
  // A tooltip that does nothing keeps the library from adding its own.
  const noTooltip = Object.assign(() => {}, {show() {}, hide() {}});
  const chart = flamegraph()
                    .width(container.clientWidth)
                    .cellHeight(20)
                    .inverted(true)
                    .minFrameSize(1)
                    .transitionDuration(0)
                    .resetHeightOnZoom(true)
                    .sort((a, b) => b.data.value - a.data.value)
                    .setColorMapper(node => shades[node.data.kind])
                    .tooltip(noTooltip);
  d3.select(container).datum(root).call(chart);
  // The library would widen each bar from nothing, whatever the duration.
  for (const bar of container.querySelectorAll(".frame"))
    bar.querySelector("rect").setAttribute("width", bar.getAttribute("width"));
}
