// Draws a stage's value, and works the buttons, panes and tables of markup.html.
const [status, body, notices, cancel] = ['.stage-status', '.stage-body', '.stage-notices', '.cancel'].map(part => element.querySelector(part));
const name = element.closest('[id$="-stage"]').id;
let shown = {began: 0};

function draw() {
  const view = JSON.parse(props.value);
  if (view.began < shown.began) return;  // A late word from a run that another has replaced.
  if (view.began && !('running' in view)) keep('sessionStorage', name, null);
  if (view.began) keep('sessionStorage', `${name}-running`, view.running ?? false);
  // Until a run has something of its own to show, what was in view stays, even if it came from before a reload.
  const waits = 'running' in view && !view.own && shown.at;
  show(waits ? {...view, body: shown.body, at: shown.at, earlier: true} : view);
}

function show(view) {
  const hadFocus = element.contains(document.activeElement), isNew = view.began !== shown.began;
  if (view.status !== shown.status) status.innerHTML = view.status;
  if (view.notices !== shown.notices) notices.innerHTML = view.notices ?? '';
  if (view.body !== shown.body) {
    body.querySelectorAll('.js-plotly-plot').forEach(plot => Plotly.purge(plot));
    body.innerHTML = view.body;
    body.querySelectorAll('[data-figure]').forEach(plot => drawFigure(plot, JSON.parse(plot.dataset.figure)));
    body.querySelectorAll('[data-pane]:not([hidden])').forEach(pane => choose(pane, pane.dataset.pane));
  }
  body.classList.toggle('earlier', Boolean(view.earlier));
  cancel.hidden = !view.running;
  if (hadFocus && (cancel.hidden || document.activeElement !== cancel)) body.focus({preventScroll: true});
  element.dataset.state = view.running ? 'running' : view.began ? 'ended' : '';
  if ('running' in view && isNew) reveal();
  if (view.running === false && (isNew || shown.running)) {
    if (view.own && fixed.outlasts_reload) remember(view);
    document.dispatchEvent(new CustomEvent('catfm-ended', {detail: name}));
  }
  shown = view;
}

// An offer to paint again is about the server's latest run, so it is not kept.
function remember({notices, form}) {
  const copy = Object.assign(document.createElement('template'), {innerHTML: JSON.parse(props.value).body});
  copy.content.querySelector('.offer')?.remove();
  const entry = {body: copy.innerHTML, notices, form, at: Date.now()};
  keep('sessionStorage', name, entry);
  element.dispatchEvent(new CustomEvent('catfm-made', {detail: entry}));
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
document.addEventListener('catfm-ended', ({detail}) => fixed.follows.includes(detail) && trigger('load'));
// An error is about the inputs as they were, so it goes when one of this tab's changes.
document.addEventListener('catfm-picked', ({target}) => {
  const [theirs, ours] = [target, element].map(each => each.closest('[role=tabpanel]'));
  if (theirs === ours && status.querySelector('.problem')) status.innerHTML = shown.status = '';
});

const [before, wasRunning] = [name, `${name}-running`].map(key => fixed.outlasts_reload && kept('sessionStorage', key));
keep('sessionStorage', `${name}-running`, false);
const stopped = wasRunning ? '<p class="notice">Reloading the page stopped the run. Start it again.</p>' : '';
draw();
if ((before || stopped) && !shown.began) show({...before || shown, began: 0, status: stopped});
watch('value', draw);
trigger('load');
