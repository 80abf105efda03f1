// Draws the maps of map_figure.py. `select` reports a click or a lasso, and without one only asks for a redraw.
const frames = [...element.querySelectorAll('.map-frame')], fetched = new Map();
const CONFIG = {scrollZoom: true, displayModeBar: true, modeBarButtonsToRemove: ['select2d', 'autoScale2d', 'zoom2d']};
let drawing = Promise.resolve(), visible = false, drawn = 0;

// Each name takes the first side of its marker that is free. The rest appear as the user zooms in.
function writeNames(frame) {
  const plot = frame.querySelector('.plot'), names = frame.querySelector('.names'), taken = [];
  const painters = plot.data.find(trace => trace.text), {xaxis, yaxis} = plot._fullLayout;
  names.replaceChildren();
  if (!painters || painters.visible === 'legendonly') return;
  painters.text.forEach((textContent, n) => {
    const span = names.appendChild(Object.assign(document.createElement('span'), {textContent}));
    const [x, y, w, h] = [xaxis.l2p(painters.x[n]), yaxis.l2p(painters.y[n]), span.offsetWidth, span.offsetHeight];
    const free = ([left, top]) => left >= 0 && top >= 0 && left + w <= xaxis._length && top + h <= yaxis._length
      && taken.every(([l, t, width]) => left > l + width + 2 || l > left + w + 2 || Math.abs(top - t) > h);
    const place = [[x - w / 2, y - h - 4], [x - w / 2, y + 4], [x + 6, y - h / 2], [x - w - 6, y - h / 2]].find(free);
    if (!place) return span.remove();
    taken.push([...place, w]);
    span.style.translate = `${xaxis._offset + place[0]}px ${yaxis._offset + place[1]}px`;
  });
}

function bind(frame) {
  const plot = frame.querySelector('.plot'), tip = frame.querySelector('.tip');
  const report = choice => trigger('select', {...choice, space: frame.map.space});
  let hovered;
  // plotly loses a short click that follows a mouse move within its hover throttle, as a trackpad's tap does.
  // A press that has travelled is no click, wherever it ends.
  plot.addEventListener('pointerdown', down => {
    let travelled = down.button !== 0 || !down.target.closest('.draglayer');
    const pressed = hovered, watching = new AbortController();
    window.addEventListener('pointermove', move => {
      travelled ||= Math.hypot(move.clientX - down.clientX, move.clientY - down.clientY) > 5;
    }, {signal: watching.signal});
    window.addEventListener('pointerup', () => {
      watching.abort();
      setTimeout(() => {
        const point = hovered ?? pressed;
        if (!travelled && point?.customdata) report({kind: point.data.meta, id: point.customdata[0]});
      }, 60);
    }, {once: true});
  }, true);
  plot.on('plotly_click', ({points: [point]}) => { hovered = point; });
  plot.on('plotly_selected', event => {
    if (!event?.lassoPoints) return;
    report({kind: 'lasso', ids: event.points.filter(point => point.data.meta === 'picture').map(point => point.customdata[0])});
  });
  plot.on('plotly_hover', ({points: [point], event}) => {
    hovered = point;
    if (!point.customdata) return;
    const [id, caption, own] = point.customdata, picture = tip.querySelector('img'), box = plot.getBoundingClientRect();
    const url = point.data.meta === 'picture' ? `${frame.map.thumbnails}/${encodeURIComponent(id.replace(/#\d+$/, ''))}` : own;
    const [x, y] = [event.clientX - box.left, event.clientY - box.top];
    picture.hidden = !url;
    if (url) picture.src = url;
    tip.querySelector('span').textContent = caption;
    tip.style.left = `${x > box.width - 190 ? x - 184 : x + 14}px`;
    tip.style.top = `${Math.max(0, Math.min(y, box.height - 200))}px`;
    tip.hidden = false;
  });
  plot.on('plotly_unhover', () => { hovered = null; tip.hidden = true; });
  for (const event of ['plotly_afterplot', 'plotly_relayout', 'plotly_relayouting']) plot.on(event, () => writeNames(frame));
  writeNames(frame);
}

async function drawMap(frame, map, alone) {
  const plot = frame.querySelector('.plot'), isNew = !plot.data, axis = () => ({visible: false});
  if (!fetched.has(map.dots)) fetched.set(map.dots, await (await fetch(map.dots)).json());
  frame.map = map;
  frame.querySelector('h4').textContent = map.title;
  const layout = {
    xaxis: axis(), yaxis: axis(), margin: {l: 8, r: 8, t: 28, b: 8}, dragmode: 'pan', hovermode: 'closest',
    // On a narrow screen a legend would leave the map no room.
    showlegend: alone && frame.offsetWidth > 520, legend: {itemsizing: 'constant', font: {size: 11}, y: 1},
    // The zoom stays while the same map is shown. A lasso's outline gives way to its rings.
    uirevision: map.token, selectionrevision: ++drawn,
  };
  await drawFigure(plot, {data: [...fetched.get(map.dots).map(trace => ({...trace})), ...map.marks], layout}, CONFIG);
  if (isNew) bind(frame);
  frame.querySelector('.waiting').hidden = true;
}

// The map that is there is of another collection, model or space, so it is covered until the new one is drawn.
const cover = () => frames.forEach(frame => { frame.querySelector('.waiting').hidden = false; });

async function draw() {
  const {maps} = JSON.parse(props.value);
  if (!maps.length) cover();
  for (const url of fetched.keys()) if (!maps.some(map => map.dots === url)) fetched.delete(url);
  frames.forEach((frame, n) => { frame.hidden = n > 0 && !maps[n]; });
  for (const [n, map] of maps.entries()) await drawMap(frames[n], map, maps.length === 1);
}

const ask = () => visible && trigger('select');
new ResizeObserver(() => {
  if (visible === element.offsetWidth > 0) return;
  visible = !visible;
  ask();
}).observe(element);
document.addEventListener('catfm-ended', ask);
document.addEventListener('catfm-revision', () => (cover(), ask()));
watch('value', () => { drawing = drawing.then(draw, draw); });
loadPlotly();
