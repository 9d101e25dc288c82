// The component's state and input. `onRelease` gets {thresholds, prevalence, sequence}; an unmoved threshold is null.
function createWhatIf(root, onRelease) {
  let data, view, prevalence = null, moved = [null, null], sequence = 0, isMoving = false;
  const findRow = (threshold) => data.rows[Math.round(Math.min(1, Math.max(0, threshold)) * (data.rows.length - 1))];

  function getPoints() {
    const points = data.current.map((point, index) => (moved[index] === null ? point : findRow(moved[index])));
    return points.length > 1 && points[1].threshold < points[0].threshold ? [points[0], points[0]] : points;
  }

  const paint = () => view.paint(data, getPoints(), prevalence);

  function moveThreshold(index, threshold) {
    // A shorter sentence would move the controls from under the pointer.
    const sentence = document.getElementById("what-if-sentence");
    if (!isMoving) sentence.style.minHeight = `${sentence.offsetHeight}px`;
    isMoving = true;
    moved[index] = findRow(threshold).threshold;
    paint();
  }

  function setPrevalence(value) {
    isMoving = true;
    prevalence = value === null ? null : Math.min(0.99, Math.max(10 ** MIN_LOG_PREVALENCE, value));
    paint();
  }

  function release() {
    isMoving = false;
    sequence = Math.max(sequence + 1, Date.now());
    onRelease({ thresholds: [...moved], prevalence, sequence });
  }

  function followPointer(canvas, isRoc) {
    let index = null;
    const getPosition = (event) => {
      const { x, y } = new DOMPoint(event.clientX, event.clientY).matrixTransform(canvas.firstElementChild.getScreenCTM().inverse());
      const measureDistance = (row) => isRoc
        ? Math.hypot(toX(1 - row.specificity[0]) - x, toY(row.sensitivity[0]) - y)
        : Math.abs(toX(row.threshold) - x);
      return (rows) => rows.reduce((best, row) => (measureDistance(row) < measureDistance(best) ? row : best));
    };
    canvas.onpointerdown = (event) => {
      if (event.button) return;
      const points = getPoints(), findNearest = getPosition(event);
      index = points.indexOf(findNearest(points));
      if (points.length > 1 && points[0].threshold === points[1].threshold) index = +(findNearest(data.rows).threshold > points[0].threshold);
      canvas.setPointerCapture(event.pointerId);
      // A touch may be the start of a scroll, so it counts only once it moves sideways or ends.
      if (event.pointerType !== "touch") canvas.onpointermove(event);
    };
    canvas.onpointermove = (event) => index !== null && moveThreshold(index, getPosition(event)(data.rows).threshold);
    canvas.onpointerup = (event) => {
      canvas.onpointermove(event);
      canvas.onpointercancel();
    };
    canvas.onpointercancel = () => {
      index = null;
      if (isMoving) release();
    };
  }

  function mount() {
    root.classList.add("what-if");
    view = createView(root, data.scores);
    const { inputs } = view;
    for (const index of [0, 1]) inputs[`threshold-${index}`].oninput = (event) => moveThreshold(index, +event.target.value);
    inputs.prevalence.oninput = (event) => setPrevalence(+(10 ** event.target.value).toPrecision(2));
    inputs.percent.oninput = (event) => event.target.value > 0 && setPrevalence(event.target.value / 100);
    inputs.percent.onblur = paint;
    inputs.reset.onclick = () => {
      setPrevalence(null);
      release();
    };
    // A slider that ends where it began fires no "change".
    for (const type of ["change", "pointerup", "focusout"]) root.addEventListener(type, () => isMoving && release());
    for (const name of ["histogram", "curves", "roc"]) followPointer(root.querySelector(`[data-chart=${name}] .canvas`), name === "roc");
  }

  function setData(newData) {
    data = newData;
    if (!view) mount();
    // An answer to an earlier release must not move a control back.
    if (!isMoving && (data.sequence ?? 0) >= sequence) {
      moved = [null, null];
      prevalence = data.prevalence ?? null;
    }
    paint();
  }

  return { setData };
}

// Streamlit calls this with the data of each run.
export default function mountInStreamlit({ data, parentElement, setStateValue }) {
  const root = parentElement.querySelector("div.what-if");
  root.whatIf ??= createWhatIf(root, (position) => root.report("position", position));
  root.report = setStateValue;
  root.whatIf.setData(data);
}
