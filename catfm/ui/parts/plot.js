// Hosts a plotly figure inside a gr.HTML, which (unlike gr.Plot) can report clicks and selections.
// A point's customdata is [id, picture URL, caption].
const plot = element.querySelector('.plot');
const tip = element.querySelector('.tip');
const CONFIG = {displaylogo: false, showSendToCloud: false, scrollZoom: true, displayModeBar: true,
                modeBarButtonsToRemove: ['select2d', 'autoScale2d', 'zoom2d']};
let bound = false;

function themed(figure) {
  const style = getComputedStyle(element);
  figure.layout.font = {color: style.getPropertyValue('--body-text-color'), family: style.fontFamily};
  figure.layout.modebar = {bgcolor: 'rgba(0,0,0,0)', color: '#888', activecolor: '#f97316'};
  // On a narrow screen a legend beside the plot would leave it no room.
  if (plot.offsetWidth < 520) figure.layout.showlegend = false;
  figure.layout.paper_bgcolor = figure.layout.plot_bgcolor = 'rgba(0,0,0,0)';
  if (figure.layout.height) plot.style.height = `${figure.layout.height}px`;
  return {...figure, config: CONFIG};
}

function bind() {
  bound = true;
  const id = point => point.customdata?.[0];
  let hovered, pressed;
  const choose = point => {
    pressed = null;
    if (id(point)) trigger('click', {id: id(point)});
  };
  plot.on('plotly_click', event => choose(event.points[0]));
  // plotly loses a short click that follows a mouse move within its 50 ms hover throttle, as a trackpad's tap does.
  plot.addEventListener('mousedown', down => {
    pressed = down.button === 0 && hovered;
    window.addEventListener('mouseup', up => {
      if (pressed && Math.hypot(up.clientX - down.clientX, up.clientY - down.clientY) < 4) choose(pressed);
    }, {once: true});
  }, true);
  plot.on('plotly_selected', event => {
    if (event?.points.length) trigger('select', {ids: event.points.map(id).filter(Boolean)});
  });
  plot.on('plotly_hover', ({points: [point], event}) => {
    hovered = point;
    if (!point.customdata) return;
    const [, url, caption] = point.customdata;
    const picture = tip.querySelector('img');
    picture.style.display = url ? 'block' : 'none';
    if (url) picture.src = url;
    tip.querySelector('span').textContent = caption;
    const box = plot.getBoundingClientRect();
    const [x, y] = [event.clientX - box.left, event.clientY - box.top];
    tip.style.left = `${x > box.width - 190 ? x - 184 : x + 14}px`;
    tip.style.top = `${Math.max(0, Math.min(y, box.height - 200))}px`;
    tip.style.display = 'block';
  });
  plot.on('plotly_unhover', () => {
    hovered = null;
    tip.style.display = 'none';
  });
  new ResizeObserver(() => plot.offsetWidth && Plotly.Plots.resize(plot)).observe(plot);
}

async function draw() {
  if (!props.value) return;
  await Plotly.react(plot, themed(JSON.parse(props.value)));
  if (!bound) bind();
}

draw();
watch('value', draw);
