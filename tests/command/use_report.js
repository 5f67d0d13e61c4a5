// Added to a report: uses it as a reader would, and leaves what it saw in the page's title.
(() => {
  const text = selector => document.querySelector(selector).textContent;
  const mouse = (id, type, x, y) => {
    const canvas = document.querySelector(`#${id} canvas:last-of-type`);
    const box = canvas.getBoundingClientRect();
    const place = {clientX: box.left + x * box.width, clientY: box.top + y * box.height};
    canvas.dispatchEvent(new MouseEvent(type, {bubbles: true, ...place}));
    return text("#tooltip");
  };
  const choose = (id, index) => {
    document.getElementById(id).selectedIndex = index;
    document.getElementById(id).dispatchEvent(new Event("change"));
  };
  const ticks = id => [...document.querySelectorAll(`#${id} .dygraph-axis-label-x`)].map(
      tick => tick.textContent);
  const painted = id => {
    const canvas = document.querySelector(`#${id} canvas`);
    const pixels = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data;
    return pixels.filter((value, index) => index % 4 === 3 && value > 0).length /
        (pixels.length / 4);
  };

  const bars = () => [...document.querySelectorAll("#flame .frame")].map(
      bar => [bar.getAttribute("name"), bar.__data__.data.value]);
  const hoverOverLastBar = () => {
    const bar = [...document.querySelectorAll("#flame rect")].at(-1);
    bar.dispatchEvent(new MouseEvent("mousemove", {bubbles: true}));
    return [text("#tooltip"), bar.getBoundingClientRect().width];
  };

  const seen = {
    peak_bars: bars(),
    last_bar: hoverOverLastBar(),
    images: document.images.length,
    text: document.body.innerText,
    painted: [painted("timeline"), painted("map")],
    timeline_tip: mouse("timeline", "mousemove", 0.5, 0.5),
    map_tip: mouse("map", "mousemove", 0.5, 0.85),
    whole: ticks("map"),
  };
  for (const [type, x] of [["mousedown", 0.4], ["mousemove", 0.5], ["mouseup", 0.5]])
    mouse("timeline", type, x, 0.5);
  seen.zoomed = [ticks("timeline"), ticks("map")];
  mouse("map", "dblclick", 0.5, 0.5);
  seen.reset = ticks("timeline");
  choose("axis", 1);
  seen.by_call = ticks("map");
  choose("layout", document.getElementById("layout").length - 1);
  seen.logged_tip = mouse("map", "mousemove", 0.5, 0.85);
  choose("moment", document.getElementById("moment").length - 2);
  seen.leak_bars = bars();
  for (const type of ["mousemove", "mousedown", "mouseup"]) mouse("timeline", type, 0.3, 0.5);
  seen.picked = [text("#flame-note"), bars()];
  document.title = encodeURIComponent(JSON.stringify(seen));
})();
