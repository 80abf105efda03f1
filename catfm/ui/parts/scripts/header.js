// Asks the server what is in use: at the start, after each job, on coming back, and while it downloads.
const [facts, status, button] = ['.in-use', '.stage-status', 'button'].map(part => element.querySelector(part));
const look = () => trigger('tick');
let revision, running;

function draw() {
  const view = JSON.parse(props.value);
  facts.innerHTML = view.facts;
  status.innerHTML = view.status;
  Object.assign(button, {textContent: view.button, hidden: !view.button});
  if (view.revision !== (revision ?? view.revision)) document.dispatchEvent(new Event('catfm-revision'));
  ({revision, running} = view);
}

button.addEventListener('click', () => trigger('tick', {pressed: button.textContent}));
// A double click starts one job. Its second might otherwise arrive after a quick Cancel.
document.addEventListener('click', event => {
  if (event.detail > 1 && event.target.closest('.start, .example')) event.stopPropagation();
}, true);
// Gradio would turn a slider's empty box into its least value. Left empty, it gets an error that names it.
document.addEventListener('blur', event => {
  if (event.target.type === 'number' && event.target.value === '') event.stopPropagation();
}, true);
document.addEventListener('catfm-ended', look);
window.addEventListener('focus', look);
setInterval(() => running && look(), 1500);
draw();
watch('value', draw);
setTimeout(look);
