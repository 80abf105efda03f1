// Paints one map on a canvas: dots, as many thumbnails as fit, marks and names. Both axes run from 0 to 1.
const MARGIN = 30, MOST_ZOOM = 400, KEPT_SIDE = 112, MOST_KEPT = 1500;
// A browser opens six connections to a host, and the draft must always find one free.
const MOST_LOADING = 3, thumbnails = new Map();
let loading = 0;

async function loadThumbnail(url) {
  thumbnails.set(url, null);
  if (thumbnails.size > MOST_KEPT) thumbnails.delete(thumbnails.keys().next().value);
  loading++;
  try {
    const whole = await createImageBitmap(await (await fetch(url)).blob()), side = Math.min(whole.width, whole.height);
    const size = {resizeWidth: KEPT_SIDE, resizeHeight: KEPT_SIDE, resizeQuality: 'medium'};
    thumbnails.set(url, await createImageBitmap(whole, (whole.width - side) / 2, (whole.height - side) / 2, side, side, size));
    whole.close();
  } catch {  // The picture stays a dot.
  } finally {
    loading--;
  }
}

class Chart {
  // `spots` are the points of all traces, and `tiles` those of them that are shown as thumbnails.
  spots = []; tiles = []; names = []; spokes = []; lasso = []; hidden = new Set(); pins = new Set(); point = null;
  zoom = 1; centre = [0.5, 0.5];

  constructor(plot) {
    [this.plot, this.canvas, this.svg] = [plot, plot.querySelector('canvas'), plot.querySelector('svg')];
    this.pen = this.canvas.getContext('2d');
    new ResizeObserver(() => this.redraw()).observe(plot);
  }

  show(traces, folder) {
    const before = new Set(this.tiles.map(spot => spot.url));
    this.plot.data = traces;
    for (const [place, trace] of traces.entries()) trace.spots ?? Object.defineProperty(trace, 'spots', {value: trace.x.map((x, n) => {
      const [id, caption, own] = trace.customdata?.[n] ?? [], kind = trace.meta;
      const url = kind === 'picture' ? `${folder}/${encodeURIComponent(id.replace(/#\d+$/, ''))}` : own;
      return {x, y: trace.y[n], kind, id, caption, url, name: trace.name, text: trace.text?.[n], colour: trace.marker.color, turn: (n + 4 * place) % trace.x.length / trace.x.length};
    })});
    this.spots = traces.flatMap(trace => trace.spots);
    // The labels take turns, so that the commonest does not get all the thumbnails, and each starts on another picture.
    this.pictures = this.spots.filter(spot => spot.kind === 'picture').sort((a, b) => a.turn - b.turn);
    this.tiles = this.pictures.filter(spot => before.delete(spot.url));
    const pins = this.spots.filter(spot => spot.kind === 'pin'), known = this.pins;
    this.pins = new Set(pins.map(spot => spot.id));
    this.draw();
    if (pins.some(spot => !known.has(spot.id) && spot.inView === false && !this.hidden.has(spot.name))) this.move(0);
  }

  toScreen(x, y) {
    const [{width, height, zoom}, [cx, cy]] = [this, this.centre];
    return [width / 2 + (x - cx) * zoom * (width - 2 * MARGIN), height / 2 - (y - cy) * zoom * (height - 2 * MARGIN)];
  }

  toMap(left, top) {
    const [{width, height, zoom}, [cx, cy]] = [this, this.centre];
    return [cx + (left - width / 2) / zoom / (width - 2 * MARGIN), cy - (top - height / 2) / zoom / (height - 2 * MARGIN)];
  }

  // The point's place on the screen, or the middle if there is no point in view.
  get here() {
    const place = this.point && this.toScreen(this.point.x, this.point.y), size = [this.width, this.height];
    return place?.every((value, n) => value >= 0 && value <= size[n]) ? place : size.map(side => side / 2);
  }

  // Zooms by a factor, and brings what lay at `from` on the screen to `to`.
  move(factor, from = this.here, to = from) {
    const held = this.toMap(...from);
    this.zoom = Math.min(MOST_ZOOM, Math.max(1, this.zoom * factor));
    const edge = 0.5 / this.zoom;
    this.centre = this.toMap(...to).map((now, n) => Math.min(1 - edge, Math.max(edge, this.centre[n] + held[n] - now)));
    this.redraw();
  }

  // Returns what lies under a place on the screen, as they are stacked: a star, a name, a thumbnail or a dot.
  at(left, top) {
    const away = spot => Math.hypot(spot.left - left, spot.top - top);
    const near = this.spots.filter(spot => spot.kind && spot.inView && away(spot) < 8).sort((a, b) => away(a) - away(b));
    return near.find(spot => spot.kind === 'pin')
      ?? this.names.find(({box: [l, t, w]}) => left >= l && left <= l + w && top >= t && top <= t + 13)
      ?? this.tiles.find(spot => Math.max(Math.abs(spot.left - left), Math.abs(spot.top - top)) <= this.side / 2)
      ?? near.find(spot => spot.text) ?? near.find(spot => spot.kind === 'picture') ?? near[0];
  }

  redraw() {
    this.frame ||= requestAnimationFrame(() => { this.frame = 0; this.draw(); });
  }

  draw() {
    const {plot, canvas, pen} = this, [width, height] = [plot.clientWidth, plot.clientHeight];
    if (!width || !plot.data) return;
    Object.assign(this, {width, height, side: Math.round(Math.min(56, 26 + width / 36) * Math.min(1.5, this.zoom ** 0.15))});
    Object.assign(canvas, {width: width * devicePixelRatio, height: height * devicePixelRatio});
    pen.scale(devicePixelRatio, devicePixelRatio);
    const [[x0, y0], [x1, y1]] = [this.toScreen(0, 0), this.toScreen(1, 1)], reach = this.side / 2;
    for (const spot of this.spots) {
      const left = spot.left = x0 + spot.x * (x1 - x0), top = spot.top = y0 + spot.y * (y1 - y0);
      spot.inView = left > -reach && top > -reach && left < width + reach && top < height + reach && !this.hidden.has(spot.name);
    }
    const traces = plot.data.filter(trace => !this.hidden.has(trace.name));
    const layer = trace => trace.marker.symbol ? trace.meta === 'painter' ? 1 : 2 : 0;
    traces.filter(trace => layer(trace) === 0).forEach(trace => this.drawDots(trace));
    traces.filter(trace => layer(trace) === 1).forEach(trace => this.drawMarks(trace));
    this.drawTiles(...this.writeNames());
    traces.filter(trace => layer(trace) === 2).forEach(trace => this.drawMarks(trace));
    this.drawPoint();
  }

  drawDots({spots, marker: {size, color}}) {
    const {pen} = this;
    pen.fillStyle = color;
    for (const {left, top, inView} of spots) {
      if (!inView) continue;
      if (size <= 4) pen.fillRect(left - 1 | 0, top - 1 | 0, 3, 3);  // Circles cost several times as much.
      else (pen.beginPath(), pen.arc(left, top, size * 0.4, 0, 7), pen.fill());
    }
  }

  // The painters' swatches have their places already. Pictures that were shown keep theirs while they fit, and the rest
  // fill the gaps. A cell holds one at most.
  drawTiles(swatches, isFree) {
    const {pen, side} = this, pitch = side + 2, columns = Math.ceil(this.width / pitch) + 4, cells = [], tiles = [...swatches];
    const around = [-1, 0, 1].flatMap(row => [-1, 0, 1].map(column => row * columns + column));
    for (const spot of this.tiles.filter(spot => spot.kind === 'picture').concat(this.pictures)) {
      const cell = (spot.top / pitch + 2 | 0) * columns + (spot.left / pitch + 2 | 0);
      const overlaps = other => other && Math.abs(other.left - spot.left) < pitch && Math.abs(other.top - spot.top) < pitch;
      if (!spot.inView || cells[cell] || around.some(step => overlaps(cells[cell + step]))) continue;
      if (isFree(this.square(spot))) tiles.push(cells[cell] = spot);
    }
    for (const {url, left, top, colour} of this.tiles = tiles) {
      if (!thumbnails.has(url) && loading < MOST_LOADING) loadThumbnail(url).then(() => charts.forEach(chart => chart.redraw()));
      if (!thumbnails.get(url)) continue;
      const [l, t] = [Math.round(left - side / 2), Math.round(top - side / 2)];
      pen.fillStyle = colour;
      pen.fillRect(l, t, side, side);
      pen.drawImage(thumbnails.get(url), l + 2, t + 2, side - 4, side - 4);
    }
    this.plot.ariaBusy = loading > 0;
  }

  drawMarks({spots, mode, marker: {size, symbol, color}}) {
    const {pen} = this, corners = {diamond: 4, star: 10, 'star-diamond': 8}[symbol], ring = symbol === 'circle-open';
    Object.assign(pen, {fillStyle: color, strokeStyle: color, lineWidth: 2});
    pen.beginPath();
    if (mode.includes('lines')) (spots.forEach(({left, top}) => pen.lineTo(left, top)), pen.stroke());
    if (!ring) Object.assign(pen, {strokeStyle: 'white', lineWidth: 1.2});
    for (const {left, top} of spots.filter(spot => spot.inView)) {
      if (spots.length > 1000) { pen.fillRect(left - 1 | 0, top - 1 | 0, 3, 3); continue; }
      pen.beginPath();
      if (!corners) pen.arc(left, top, size / 2, 0, 7);
      for (let n = 0; n < corners; n++) {
        const radius = size * (n % 2 && corners > 4 ? 0.3 : 0.7), angle = 2 * Math.PI * n / corners;
        pen.lineTo(left + radius * Math.sin(angle), top - radius * Math.cos(angle));
      }
      pen.closePath();
      if (!ring) pen.fill();
      pen.stroke();
    }
  }

  square({left, top}) {
    return [left - this.side / 2, top - this.side / 2, this.side, this.side];
  }

  // Stars are named first. A painter gets a swatch over the name where there is room, and else the name takes the first
  // side of its marker that is free. The rest appear as the user zooms in. Returns the swatches, and a test for room.
  writeNames() {
    const layer = this.plot.querySelector('.names'), h = 13, taken = [], swatches = [];
    const isFree = ([x, y, w, v]) => taken.every(([l, t, width, height]) => x > l + width || l > x + w || y > t + height || t > y + v);
    const fits = box => box[0] >= 0 && box[1] >= 0 && box[0] + box[2] <= this.width && box[1] + h <= this.height && isFree(box);
    const named = this.spots.filter(spot => spot.text && spot.inView), pins = named.filter(spot => spot.kind === 'pin');
    this.pen.font = `11px ${getComputedStyle(layer).fontFamily}`;
    this.names = [];
    const write = (spot, reach, square) => {
      const {left: x, top: y} = spot, w = Math.ceil(this.pen.measureText(spot.text).width) + 6;
      const sides = [[x - w / 2, y + reach], [x - w / 2, y - h - reach], [x + reach, y - h / 2], [x - w - reach, y - h / 2]];
      const box = sides.slice(0, square ? 2 : 4).map(place => [...place, w, h]).find(fits);
      if (!box || this.names.includes(spot) || (square && !isFree(square))) return;
      spot.span ??= Object.assign(document.createElement('span'), {textContent: spot.text, className: spot.kind});
      Object.assign(spot.span.style, {translate: `${box[0]}px ${box[1]}px`, width: `${w}px`});
      this.names.push(Object.assign(spot, {box}));
      taken.push(box);
      if (square) (taken.push(square), swatches.push(spot));
    };
    pins.forEach(spot => write(spot, 12));
    named.filter(spot => spot.kind !== 'pin').forEach(spot => write(spot, this.side / 2 + 1, this.square(spot)));
    named.forEach(spot => write(spot, 6));
    layer.replaceChildren(...this.names.map(spot => spot.span));
    return [swatches, isFree];
  }

  // The point and the lasso lie above the canvas, so that they move without its being painted again.
  drawPoint() {
    if (!this.width) return;  // Its tab was left before the map came.
    const [left, top] = this.point ? this.toScreen(this.point.x, this.point.y) : [];
    const spokes = this.spokes.map(([x, y, weight]) => `<path d="M${left},${top} ${this.toScreen(x, y)}" stroke-width="${1 + 5 * weight}"/>`);
    this.svg.innerHTML = `<polygon points="${this.lasso.join(' ')}"/>${this.point ? `${spokes.join('')}<circle cx="${left}" cy="${top}" r="9"/>` : ''}`;
  }
}
