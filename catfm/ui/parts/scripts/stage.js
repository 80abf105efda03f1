// Draws a stage's value, and works the buttons, panes and tables of markup.html.
const status = element.querySelector('.stage-status');
const body = element.querySelector('.stage-body');
const cancel = element.querySelector('.cancel');
let shown = {began: 0};

function draw() {
  const view = JSON.parse(props.value);
  if (view.began < shown.began) return;  // A late word from a run that another has replaced.
  const hadFocus = element.contains(document.activeElement);
  if (view.status !== shown.status) status.innerHTML = view.status;
  if (view.body !== shown.body) {
    body.querySelectorAll('.js-plotly-plot').forEach(plot => Plotly.purge(plot));
    body.innerHTML = view.body;
    body.querySelectorAll('[data-figure]').forEach(plot => drawFigure(plot, JSON.parse(plot.dataset.figure)));
    body.querySelectorAll('[data-pane]:not([hidden])').forEach(pane => choose(pane, pane.dataset.pane));
  }
  body.classList.toggle('earlier', Boolean(view.earlier));
  cancel.hidden = !view.running;
  if (hadFocus && (cancel.hidden || document.activeElement !== cancel)) body.focus({preventScroll: true});
  const isNew = view.began !== shown.began;
  if ('running' in view) {
    element.dataset.state = view.running ? 'running' : 'ended';
    if (isNew) reveal();
    if (!view.running && (isNew || shown.running)) {
      document.dispatchEvent(new CustomEvent('catfm-ended', {detail: element.closest('[id$="-stage"]').id}));
    }
  }
  shown = view;
}

function reveal() {
  const {top, height} = element.getBoundingClientRect();
  if (top < 0 || top + Math.min(height, innerHeight / 2) > innerHeight) {
    element.scrollIntoView({block: height > innerHeight / 3 ? 'start' : 'center'});
  }
}

function choose(control, number) {
  const panes = control.closest('.panes');
  for (const pane of panes.querySelectorAll(':scope > [data-pane]')) pane.hidden = pane.dataset.pane !== number;
  for (const slider of panes.querySelectorAll(':scope > [type=range]')) slider.value = number;
  for (const button of panes.querySelectorAll('[data-choose]')) {
    button.setAttribute('aria-pressed', button.dataset.choose === number);
  }
}

function sort(head) {
  const rows = head.closest('table').tBodies[0], falling = head.ariaSort !== 'descending';
  const order = row => row.cells[head.cellIndex].textContent;
  const compare = (a, b) => isNaN(a - b) ? a.localeCompare(b, undefined, {numeric: true}) : a - b;
  rows.append(...[...rows.rows].sort((a, b) => (falling ? -1 : 1) * compare(order(a), order(b))));
  for (const other of head.parentElement.cells) other.ariaSort = null;
  head.ariaSort = falling ? 'descending' : 'ascending';
}

element.addEventListener('click', ({target}) => {
  const button = target.closest('button'), data = button?.dataset ?? {};
  if (data.confirm && !confirm(data.confirm)) return;
  if (data.event) trigger(data.event, JSON.parse(data.value ?? '{}'));
  if (data.choose) choose(button, data.choose);
  if ('sort' in data) sort(button.parentElement);
});
element.addEventListener('input', ({target}) => target.type === 'range' && choose(target, target.value));
draw();
watch('value', draw);
trigger('load');
