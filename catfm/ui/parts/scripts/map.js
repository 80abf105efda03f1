// Works the maps of map_figure.py. `select` reports a click or a lasso, and without one only asks for a redraw.
const frames = [...element.querySelectorAll('.map-frame')], fetched = new Map();
const charts = frames.map(frame => frame.chart = new Chart(frame.querySelector('.plot')));
const [tools, legend] = ['.tools', '.legend'].map(part => element.querySelector(part));
const FIRST_PAINTER = 'van Gogh';
let drawing = Promise.resolve(), visible = false, tool = 'walk';

// There is one point, on one of the maps or on none. walk.js follows it.
function setPoint(frame, place) {
  const [x, y] = place?.map(value => Math.min(1, Math.max(0, value))) ?? [];
  const point = frame ? {space: frame.map.space, revision: frame.map.revision, x, y} : null;
  for (const chart of charts) {
    if (chart !== frame?.chart) chart.spokes = [];
    chart.point = chart === frame?.chart ? point : null;
    chart.drawPoint();
  }
  document.dispatchEvent(new CustomEvent('catfm-point', {detail: point}));
}

function showTip({chart}, tip, [left, top]) {
  const spot = chart.at(left, top), picture = tip.querySelector('img');
  if (tip.hidden = !spot) return;
  picture.hidden = !spot.url;
  if (spot.url) picture.src = spot.url;
  tip.querySelector('span').textContent = spot.caption;
  tip.style.left = `${left > chart.width - 190 ? left - 184 : left + 14}px`;
  tip.style.top = `${Math.max(0, Math.min(top, chart.height - 200))}px`;
}

function bind(frame) {
  const {chart} = frame, {plot} = chart, tip = frame.querySelector('.tip'), fingers = new Map();
  const report = choice => trigger('select', {...choice, space: frame.map.space});
  const placeOf = ({clientX, clientY}, {left, top} = plot.getBoundingClientRect()) => [clientX - left, clientY - top];
  const apart = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]), between = (a, b) => a.map((value, n) => (value + b[n]) / 2);
  let start, doing, travelled;

  // A click on a picture, a painter or a star puts the point exactly there.
  function click(place, walks) {
    const spot = chart.at(...place);
    const tell = () => spot && report({kind: spot.kind, id: spot.id});
    if (!walks) return tell();
    document.addEventListener('catfm-drafted', tell, {once: true});  // Finding the neighbours would slow the draft.
    setPoint(frame, spot ? [spot.x, spot.y] : chart.toMap(...place));
  }

  plot.addEventListener('pointerdown', event => {
    if (event.button > 1 || !chart.width) return;
    plot.setPointerCapture(event.pointerId);
    fingers.set(event.pointerId, start = placeOf(event));
    travelled = fingers.size > 1;
    doing = travelled || event.button || event.shiftKey ? 'move' : tool;
    [chart.lasso, tip.hidden] = [[], true];
  });
  plot.addEventListener('pointermove', event => {
    const place = placeOf(event), before = fingers.get(event.pointerId);
    if (!before) return chart.width && showTip(frame, tip, place);
    if (!(travelled ||= apart(place, start) > 5)) return;
    const [, other] = [...fingers].find(([id]) => id !== event.pointerId) ?? [];
    fingers.set(event.pointerId, place);
    if (other) chart.move(apart(place, other) / (apart(before, other) || 1), between(before, other), between(place, other));
    else if (doing === 'move') chart.move(1, before, place);
    else if (doing === 'walk') setPoint(frame, chart.toMap(...place));
    else (chart.lasso.push(...chart.lasso.length ? [] : [start], place), chart.drawPoint());
  });
  for (const type of ['pointerup', 'pointercancel']) plot.addEventListener(type, event => {
    if (!fingers.delete(event.pointerId)) return;
    if (type === 'pointerup' && !travelled) click(start, doing !== 'lasso');
    else if (type === 'pointerup' && doing === 'lasso') {
      const outline = new Path2D(`M${chart.lasso.join(' ')}Z`), {pen} = chart;
      pen.resetTransform();
      const inside = chart.pictures.filter(spot => spot.inView && pen.isPointInPath(outline, spot.left, spot.top));
      report({kind: 'lasso', ids: inside.map(spot => spot.id)});
    }
    chart.lasso = [];
    chart.drawPoint();
  });
  plot.addEventListener('pointerleave', () => { tip.hidden = true; });
  plot.addEventListener('wheel', event => {
    event.preventDefault();
    tip.hidden = true;
    chart.move(2 ** (-event.deltaY / (event.deltaMode ? 10 : event.ctrlKey ? 100 : 300)), placeOf(event));
  }, {passive: false});
  plot.addEventListener('keydown', event => {
    if (!chart.width || event.ctrlKey || event.metaKey || event.altKey) return;
    const step = {ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1]}[event.key];
    const zoom = {'+': 1.5, '=': 1.5, '-': 1 / 1.5}[event.key], {here} = chart;
    if (step) {
      const next = here.map((value, n) => value + step[n] * (event.shiftKey ? 40 : 10));
      setPoint(frame, chart.toMap(...next));
      chart.move(1, next, next.map((value, n) => Math.min([chart.width, chart.height][n] - MARGIN, Math.max(MARGIN, value))));
    } else if (zoom) chart.move(zoom);
    else if (event.key === 'Enter') click(here, true);
    else return;
    event.preventDefault();
  });
}

// A name in the legend hides or shows its points. Names come escaped, as they do for exported maps.
function drawLegend(traces) {
  const names = traces.filter(trace => trace.meta).sort((a, b) => (b.meta === 'pin') - (a.meta === 'pin'));
  legend.replaceChildren(...names.map(({name, marker}) => {
    const textContent = new DOMParser().parseFromString(name, 'text/html').body.textContent;
    const button = Object.assign(document.createElement('button'), {textContent, ariaPressed: !charts[0].hidden.has(name)});
    button.style.setProperty('--colour', marker.color);
    button.dataset.sign = {star: '★', 'star-diamond': '✦', diamond: '◆'}[marker.symbol] ?? '●';
    button.onclick = () => charts.forEach(chart => {
      if (!chart.hidden.delete(name)) chart.hidden.add(name);
      button.ariaPressed = !charts[0].hidden.has(name);
      chart.redraw();
    });
    return button;
  }));
}

async function drawMap(frame, map) {
  const {chart} = frame;
  if (!fetched.has(map.dots)) fetched.set(map.dots, await (await fetch(map.dots)).json());
  // The zoom and the point stay while the same map is shown.
  if (frame.map?.space !== map.space || frame.map.revision !== map.revision) {
    Object.assign(chart, {zoom: 1, centre: [0.5, 0.5], tiles: [], point: null, spokes: []});
  }
  if (frame.map?.dots !== map.dots) chart.hidden = new Set(chart === charts[0] ? [] : charts[0].hidden);
  frame.map = map;
  frame.querySelector('h4').textContent = map.title;
  chart.show([...fetched.get(map.dots), ...map.marks], map.thumbnails);
  frame.querySelector('.waiting').hidden = true;
}

// The map that is there is of another collection, model or space, so it is covered until the new one is drawn.
const cover = () => frames.forEach(frame => { frame.querySelector('.waiting').hidden = false; });

async function draw() {
  const {maps} = JSON.parse(props.value);
  if (!maps.length) cover();
  for (const url of fetched.keys()) if (!maps.some(map => map.dots === url)) fetched.delete(url);
  frames.forEach((frame, n) => { frame.hidden = n > 0 && !maps[n]; });
  for (const [n, map] of maps.entries()) await drawMap(frames[n], map);
  if (maps.length && !maps.some((_, n) => charts[n].point)) {
    const {x = 0.5, y = 0.5} = charts[0].spots.find(spot => spot.text === FIRST_PAINTER) ?? {};
    setPoint(frames[0], [x, y]);
  }
  drawLegend(maps.length ? charts[0].plot.data : []);
}

frames.forEach(bind);
tools.addEventListener('click', ({target}) => {
  if (target.dataset.zoom) charts.forEach(chart => chart.width && chart.move(Number(target.dataset.zoom)));
  if (!target.dataset.tool) return;
  tool = tools.dataset.chosen = target.dataset.tool;
  for (const button of tools.querySelectorAll('[data-tool]')) button.ariaPressed = button === target;
});
document.addEventListener('catfm-drafted', ({detail: {point, sites}}) => charts.forEach(chart => {
  chart.spokes = point?.space === chart.point?.space ? sites : [];
  chart.drawPoint();
}));
const ask = () => visible && trigger('select');
new ResizeObserver(() => {
  if (visible === element.offsetWidth > 0) return;
  visible = !visible;
  ask();
}).observe(element);
document.addEventListener('catfm-ended', ask);
document.addEventListener('catfm-revision', () => (cover(), setPoint(), ask()));
watch('value', () => { drawing = drawing.then(draw, draw); });
