// Text from the log reaches the page only through `element`, never as markup.
const byId = id => document.getElementById(id);
const log = JSON.parse(byId("data").textContent);
const colours =
    ["#2f74b5", "#e07b1a", "#2a9d72", "#a356b0", "#c9372c", "#b39a12", "#1ba3b8", "#d6679f"];
const liveColour = "#56667a";
const otherColour = "#9aa7b5";

function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), {className});
  made.append(...children);
  return made;
}

function swatch(colour, text) {
  const mark = element("span", "swatch");
  mark.style.background = colour;
  return element("span", "", mark, text);
}

function bytes(count) {
  const unit = Math.max(0, Math.min(4, Math.floor(Math.log2(Math.abs(count)) / 10)));
  return `${Number((count / 1024 ** unit).toFixed(2))} ${["B", "KiB", "MiB", "GiB", "TiB"][unit]}`;
}
const whole = count => Math.round(count).toLocaleString("en");
const seconds = time => `${Number(time.toFixed(6))} s`;
const shortened = text => text.length > 200 ? `${text.slice(0, 200)}…` : text;

function showSummary() {
  const name = log.log.split("/").pop();
  document.title = `${name} · millpond report`;
  byId("title").append(name);
  byId("subtitle")
      .append(
          `Replayed on: ${log.device}`,
          log.logged_stack ? ` · Logged on: ${log.logged_stack}` : "");
  const figures = {
    "Peak live": bytes(log.peak_live_bytes),
    "Live at the end": bytes(log.live_at_end_bytes),
    "Allocations": whole(log.allocations),
    "Failed requests": whole(log.failed_requests),
    "Streams": whole(log.streams),
    "Duration": seconds(Number(log.seconds.toPrecision(3))),
  };
  for (const [title, value] of Object.entries(figures)) {
    byId("figures").append(element("div", "", element("dt", "", title), element("dd", "", value)));
  }
  const notice = (kind, text) => byId("notices").append(element("p", kind, text));
  if (log.diagnosis)
    notice(
        "failure",
        `The program ran out of memory on line ${log.diagnosis.line}. Cause: ${
            log.diagnosis.cause}. ${log.diagnosis.explanation}`);
  else if (log.pile_words)
    notice("failure", log.pile_words);
  if (log.older_bytes > 0)
    notice("", `The record starts late: ${bytes(log.older_bytes)} were live before it began.`);
  for (const result of log.results.filter(each => each.error))
    notice("failure", `${result.resource} ${result.error}`);
  for (const warning of log.warnings) notice("", warning);
}

// A column is {title, text} for a figure, {title, words} for text, or {share} for a bar.
function fillTable(id, rows, columns) {
  if (rows.length === 0) return;
  const kindOf = column => column.words ? "words" : column.share ? "share" : "";
  const cellOf = (column, row) => {
    if (!column.share) return (column.words ?? column.text)(row);
    const bar = element("div", "");
    bar.style.width = `${100 * column.share(row) / Math.max(1, ...rows.map(column.share))}%`;
    return bar;
  };
  byId(id).append(
      element(
          "tr", "", ...columns.map(column => element("th", kindOf(column), column.title ?? ""))),
      ...rows.map(
          row => element(
              "tr", "",
              ...columns.map(column => element("td", kindOf(column), cellOf(column, row))))));
}

function describeSite(group) {
  const beneath =
      group.libraries.slice(0, 1).map(each => element("div", "quiet", shortened(each.site)));
  return element("div", "", shortened(group.site ?? ""), ...beneath);
}

function showTables() {
  fillTable("stacks", log.results, [
    {title: "stack", words: row => swatch(colours[log.results.indexOf(row)], row.resource)},
    {
      title: "result",
      words: row => row.completed ?
          "completed" :
          `out of memory${row.failed_line ? `, line ${row.failed_line}` : ""}`
    },
    {title: "peak reserved", text: row => bytes(row.peak_reserved_bytes)},
    {share: row => row.peak_reserved_bytes},
    {
      title: "over live",
      text: row => row.completed && log.peak_live_bytes ?
          (row.peak_reserved_bytes / log.peak_live_bytes).toFixed(3) :
          "–"
    },
  ]);
  const holderColumns = [
    {title: "total", text: row => bytes(row.bytes)},
    {share: row => row.bytes},
    {
      title: "blocks",
      text: row => whole(row.blocks) + (row.block_bytes ? ` × ${bytes(row.block_bytes)}` : "")
    },
    {title: "first line", text: row => row.first_line || "older"},
    log.has_call_stacks || log.labels.length > 0 ?
        {title: log.has_call_stacks ? "site" : "label", words: describeSite} :
        {title: "stream", words: row => row.stream},
  ];
  fillTable("holders", log.peak.groups, holderColumns);
  fillTable("at-failure", log.at_failure?.groups ?? [], holderColumns);
  fillTable("leaks", log.leaks.groups, holderColumns);
  fillTable("sizes", log.sizes.filter(row => row.blocks > 0), [
    {title: "up to", text: row => bytes(row.up_to_bytes)},
    {title: "blocks", text: row => whole(row.blocks)},
    {share: row => row.blocks},
    {title: "bytes", text: row => bytes(row.bytes)},
    {share: row => row.bytes},
  ]);
  fillTable("labels", log.labels, [
    {title: "label", words: row => shortened(row.label) || "(none)"},
    {title: "at the peak", text: row => bytes(row.at_peak_bytes)},
    {share: row => row.at_peak_bytes},
    {title: "at the end", text: row => bytes(row.at_end_bytes)},
  ]);
}

function showTooltip(event, lines) {
  const tooltip = byId("tooltip");
  tooltip.hidden = lines.length === 0;
  tooltip.replaceChildren(...lines.map(line => element("div", "", line)));
  const fitsRight = event.clientX + tooltip.offsetWidth + 32 < innerWidth;
  tooltip.style.left =
      `${Math.max(0, event.clientX + (fitsRight ? 16 : -16 - tooltip.offsetWidth))}px`;
  tooltip.style.top = `${Math.min(event.clientY + 12, innerHeight - tooltip.offsetHeight - 4)}px`;
}

// Colours blocks by site, or by stream, or if there is only one of each by size.
function chooseColouring() {
  const {names, name, bytes: sizes} = log.blocks;
  const field = log.has_call_stacks || log.labels.length > 0 ? "site" :
      log.streams > 1                                        ? "stream" :
                                                               undefined;
  if (!field) {
    const largest = sizes.reduce((a, b) => Math.max(a, b), 256);
    const bounds = [64, 16, 4].map(part => 2 ** Math.floor(Math.log2(largest / part)));
    const shades = ["#8fd3c1", "#4aa3c4", "#3c62ad", "#452a7a"];
    return {
      of: block => shades[bounds.filter(bound => sizes[block] > bound).length],
      legend: shades.map(
          (shade, rank) => swatch(shade, rank < 3 ? `up to ${bytes(bounds[rank])}` : "larger")),
    };
  }
  const areas = new Map();
  name.forEach((index, block) => {
    const key = names[index][field];
    areas.set(
        key,
        (areas.get(key) ?? 0) + sizes[block] * (log.blocks.died[block] - log.blocks.born[block]));
  });
  const keys =
      [...areas.keys()].sort((a, b) => areas.get(b) - areas.get(a)).slice(0, colours.length);
  const shades = names.map(each => colours[keys.indexOf(each[field])] ?? otherColour);
  const legend = keys.map(
      (key, rank) =>
          swatch(colours[rank], field === "stream" ? `stream ${key}` : key || "no site"));
  return {
    of: block => shades[name[block]],
    legend: areas.size > keys.length ? [...legend, swatch(otherColour, "others")] : legend
  };
}

const graphs = {};
let addressMap;
const callTree = new CallTree(log.flames);
let pickedInstant;
let isSyncing = false;

function sharedOptions(axis) {
  const end = axis === "call" ? log.calls : log.seconds || 1;
  return {
    legend: "never",
    drawGrid: false,
    axisLineColor: "#c3ccd6",
    rightGap: 24,
    panEdgeFraction: 0.0001,
    dateWindow: [0, end],
    axes: {
      x: {
        axisLabelFormatter: axis === "call" ? whole : seconds,
        axisLabelWidth: 90,
        pixelsPerLabel: 100
      },
      y: {
        axisLabelFormatter: bytes,
        axisLabelWidth: 70,
        labelsKMG2: true,
        drawGrid: true,
        gridLineColor: "#e3e8ee"
      },
    },
    drawCallback(drawn, isFirst) {
      if (isFirst || isSyncing) return;
      isSyncing = true;
      for (const other of Object.values(graphs).filter(each => each !== drawn))
        other.updateOptions({dateWindow: drawn.xAxisRange()});
      isSyncing = false;
    },
  };
}

function markCall(context, graph, x, colour, text) {
  const area = graph.getArea();
  const pixel = graph.toDomXCoord(x);
  if (pixel < area.x || pixel > area.x + area.w) return;
  const isLate = pixel > area.x + area.w / 2;
  Object.assign(context, {
    fillStyle: colour,
    font: "12px system-ui, sans-serif",
    textAlign: isLate ? "right" : "left"
  });
  context.fillRect(pixel - 0.5, area.y, 1, area.h);
  context.fillText(
      text, pixel + (isLate ? -5 : 5), area.y + ({peak: 11, picked: 25}[text] ?? area.h - 6));
}

function drawTimeline(axis) {
  const {samples, results} = log;
  const rows = samples[axis].map(
      (x, index) => [x, samples.live[index], ...results.map(each => each.reserved[index] ?? null)]);
  rows.unshift(rows[0].map(() => 0));
  rows.push([sharedOptions(axis).dateWindow[1], ...rows.at(-1).slice(1)]);
  // A level line is drawn in one stroke, since thousands of tiny ones look frayed.
  const isLevel = (row, column) =>
      column > 1 && [row - 1, row + 1].every(other => rows[other]?.[column] === rows[row][column]);
  const corners =
      rows.map((values, row) => values.map((value, column) => isLevel(row, column) ? null : value));
  const titles = ["live", ...results.map(each => `reserved by ${each.resource}`)];
  const shades = [liveColour, ...colours];
  byId("legend").replaceChildren(...titles.map((title, index) => swatch(shades[index], title)));
  graphs.timeline = new Dygraph(byId("timeline"), corners, {
    ...sharedOptions(axis),
    labels: ["x", ...titles.map((_, index) => `s${index}`)],
    colors: shades,
    stepPlot: true,
    connectSeparatedPoints: true,
    includeZero: true,
    strokeWidth: 2,
    series: {s0: {fillGraph: true, fillAlpha: 0.18, strokeWidth: 0.8}},
    underlayCallback(context, area, graph) {
      markCall(context, graph, log.peak[axis], "#8592a1", "peak");
      if (log.diagnosis) markCall(context, graph, log.diagnosis[axis], colours[4], "out of memory");
      if (pickedInstant !== undefined)
        markCall(context, graph, log.flames[axis][pickedInstant], colours[1], "picked");
    },
    clickCallback(event) {
      const x = graphs.timeline.toDataXCoord(graphs.timeline.eventToDomCoords(event)[0]);
      pickedInstant = callTree.instantAt(axis, x);
      Object.assign(byId("moment").lastChild, {disabled: false, selected: true});
      graphs.timeline.updateOptions({});
      drawFlames();
    },
    highlightCallback(event, x, points, row) {
      const values = rows[row].slice(1).map(
          (value, index) => swatch(
              shades[index], `${titles[index]}: ${value === null ? "stopped" : bytes(value)}`));
      showTooltip(event, [axis === "call" ? `call ${whole(x)}` : seconds(x), ...values]);
    },
  });
}

function drawMap(axis, colouring) {
  const layouts = [...log.results, log.blocks];
  addressMap = new AddressMap(log.blocks, layouts[byId("layout").selectedIndex].addresses, axis);
  const options = sharedOptions(axis);
  options.axes.y.drawGrid = false;
  // Two unseen points span the axes, so that a double-click returns to the whole map.
  graphs.map = new Dygraph(byId("map"), [[0, 0], [options.dateWindow[1], addressMap.height]], {
    ...options,
    dateWindow: graphs.timeline.xAxisRange(),
    labels: ["x", "y"],
    strokeWidth: 0,
    highlightCircleSize: 0,
    includeZero: true,
    yRangePad: 0,
    underlayCallback: (context, area, graph) => addressMap.draw(context, graph, colouring.of),
  });
}

function describeBlock(block) {
  if (block === undefined) return [];
  const {blocks} = log;
  const {label, stream} = blocks.names[blocks.name[block]];
  const names = callTree.stackOf(blocks.node[block], byId("all-frames").checked)
                    .map(name => log.flames.names[name]);
  const stack = names.length > 24 ? [...names.slice(0, 16), "…", ...names.slice(-7)] : names;
  const fate = blocks.died[block] === log.calls ?
      "never freed" :
      `freed after ${seconds(blocks.died_seconds[block] - blocks.born_seconds[block])}`;
  return [
    `${bytes(blocks.bytes[block])} at 0x${addressMap.addresses[block].toString(16)}`,
    `${blocks.line[block] ? `line ${blocks.line[block]}` : "older than the record"}, ${fate}`,
    `stream ${stream}`, log.has_call_stacks && names.includes(label) ? "" : label,
    ...(log.has_call_stacks ? stack : []).map(name => element("span", "quiet", name))
  ].filter(Boolean);
}

function drawFlames() {
  const call = {
    peak: log.peak.call,
    failure: log.diagnosis?.call,
    end: log.calls
  }[byId("moment").value];
  const instant = call === undefined ? pickedInstant : callTree.instantAt("call", call);
  const root = callTree.liveAt(instant, byId("all-frames").checked);
  byId("flame-note").textContent =
      `${bytes(root.value)} after call ${whole(log.flames.call[instant])}, at ${
          seconds(log.flames.seconds[instant])}. Click a bar to zoom`;
  drawFlameGraph(
      byId("flame"), root,
      (event, node) => showTooltip(
          event,
          node ?
              [
                node.name,
                `${bytes(node.value)}, ${Number((100 * node.value / root.value).toFixed(1))}%`
              ] :
              []));
}

function showFlames() {
  const moments = [
    ["peak", "the peak"], ...(log.diagnosis ? [["failure", "the last failure"]] : []),
    ["end", "the end (leaks)"], ["picked", "the picked instant"]
  ];
  byId("moment").append(...moments.map(([value, text]) => new Option(text, value)));
  byId("moment").lastChild.disabled = true;
  byId("frames-choice").hidden = !log.has_call_stacks;
  byId("moment").onchange = byId("all-frames").onchange = drawFlames;
  addEventListener("resize", drawFlames);
  drawFlames();
}

function showCharts() {
  const colouring = chooseColouring();
  const shown = log.blocks.born.length;
  byId("map-legend").append(...colouring.legend);
  byId("map-note")
      .append(
          shown < log.block_count ?
              `The ${whole(shown)} of ${whole(log.block_count)} blocks that cover most of the map` :
              "Each block, from its allocation to its free",
          "; unused addresses are closed up");
  byId("layout").append(...[...log.results.map(each => each.resource), "the log itself"].map(
      text => element("option", "", text)));
  byId("axis").value = log.seconds > 0 ? "seconds" : "call";

  const redraw = names => {
    for (const name of names) {
      graphs[name]?.destroy();
      delete graphs[name];
    }
    if (!graphs.timeline) drawTimeline(byId("axis").value);
    drawMap(byId("axis").value, colouring);
  };
  redraw([]);
  byId("axis").onchange = () => redraw(["timeline", "map"]);
  byId("layout").onchange = () => redraw(["map"]);
  byId("map").onmousemove = event => showTooltip(
      event, describeBlock(addressMap.blockAt(graphs.map, ...graphs.map.eventToDomCoords(event))));
  byId("map").onmouseleave = byId("timeline").onmouseleave = event => showTooltip(event, []);
}

showSummary();
showTables();
if (log.calls > 0) {
  showCharts();
  showFlames();
} else {
  byId("charts").hidden = true;
}
