// The examples are one stop for Tab, and the arrow keys move among them.
const buttons = [...element.querySelectorAll('[data-example]')];
buttons.forEach((button, example) => {
  button.tabIndex = example ? -1 : 0;
  button.onclick = () => trigger('click', {example});
  button.onkeydown = ({key}) => buttons[example + {ArrowLeft: -1, ArrowRight: 1}[key]]?.focus();
});
