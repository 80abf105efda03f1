// plotly.js is 5 MB, so it is fetched only when something is to be drawn.
function loadPlotly() {
  return window.catfmPlotly ??= new Promise((onload, onerror) => {
    document.head.append(Object.assign(document.createElement('script'), {src: PLOTLY_URL, onload, onerror}));
  });
}

async function drawFigure(plot, {data, layout}, config = {}) {
  await loadPlotly();
  const style = getComputedStyle(element), clear = 'rgba(0,0,0,0)';
  const theme = {
    font: {color: style.getPropertyValue('--body-text-color'), family: style.fontFamily},
    modebar: {bgcolor: clear, color: '#888', activecolor: '#f97316'},
    paper_bgcolor: clear,
    plot_bgcolor: clear,
  };
  if (!plot.isConnected) return;
  if (!plot.data) new ResizeObserver(() => plot.offsetWidth && plot.data && Plotly.Plots.resize(plot)).observe(plot);
  await Plotly.react(plot, data, {...layout, ...theme}, {displaylogo: false, showSendToCloud: false, ...config});
}
