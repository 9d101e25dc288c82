// The component's markup and its painting. Users' text is only ever assigned to `textContent`.
const formatCount = new Intl.NumberFormat("en", { maximumFractionDigits: 2 }).format;
// Assigning an equal value would still invalidate the layout.
const assign = (target, name, value) => String(target[name]) !== String(value) && (target[name] = value);
const MIN_LOG_PREVALENCE = -5;

const buildChart = (name, title, viewBox, note) => `<figure data-chart="${name}">
  <figcaption><b data-text="${name}-title">${title}</b><button type="button" aria-label="Download ${title} as SVG">SVG</button></figcaption>
  <div class="canvas" role="img" aria-label="${title}"><svg viewBox="${viewBox}" data-drawing="${name}"></svg><svg viewBox="${viewBox}" data-drawing="${name}-markers"></svg></div>
  <div class="legend">${note}</div></figure>`;
const buildKey = (colour, content) => `<span><i style="background:${colour}"></i>${content}</span>`;
const buildSlider = (index) => `<label class="slider" data-shown="slider-${index}"><span><span data-text="label-${index}"></span> <b data-text="threshold-${index}"></b></span>
  <input type="range" name="threshold-${index}" aria-label="${index ? "Rule-in threshold" : "Threshold"}" min="0" max="1"></label>`;
const buildCells = (row) => [0, 1, 2].map((column) =>
  `<td data-cell="${row}-${column}" ${column === 1 ? 'data-shown="zone"' : ""}><b data-text="count-${row}-${column}"></b><span data-text="outcome-${row}-${column}"></span></td>`).join("");

function buildMarkup(scores) {
  const plot = `0 0 ${WIDTH} ${HEIGHT}`;
  const tiles = scores.map(({ name, help }) => `<div><abbr title="${help}" data-text="title-${name}"></abbr><b data-text="${name}"></b>
    <span data-text="${name}-interval"></span><small data-text="${name}-pinned"></small></div>`);
  const people = Object.entries(SYMBOLS).map(([name, shape]) =>
    `<span ${name.startsWith("unsure") ? 'data-shown="zone"' : ""}><svg viewBox="0 0 8 8" aria-hidden="true">${shape}</svg><span data-text="${name}"></span></span>`);
  return `<div class="sliders">${buildSlider(0)}${buildSlider(1)}
      <div class="slider"><span><label>Prevalence <input type="number" name="percent" min="0.001" max="99" step="any"> %</label>
        <button type="button" name="reset" data-text="reset"></button></span>
        <input type="range" name="prevalence" aria-label="Prevalence, on a logarithmic scale" min="${MIN_LOG_PREVALENCE}" max="0" step="0.02"></div></div>
    <div class="scores">${tiles.join("")}</div>
    <div class="charts">
      ${buildChart("histogram", "Held-out probabilities", plot, buildKey(NEGATIVE, '<span data-text="negative"></span>') + buildKey(POSITIVE, '<span data-text="positive"></span>'))}
      <figure><figcaption><b>Confusion matrix</b></figcaption><table>
        <tr><td></td>${[0, 1, 2].map((column) => `<th scope="col" data-text="column-${column}" ${column === 1 ? 'data-shown="zone"' : ""}></th>`).join("")}</tr>
        ${[0, 1].map((row) => `<tr><th scope="row" data-text="row-${row}"></th>${buildCells(row)}</tr>`).join("")}</table></figure>
      ${buildChart("people", "People screened", `0 0 ${8 * PER_ROW} ${8000 / PER_ROW}`, `${people.join("")}<span data-text="scale"></span>`)}
      ${buildChart("roc", "ROC curve", plot, "Drag along the curve. The bars are 95% confidence intervals.")}
      ${buildChart("curves", "Scores by threshold", plot, buildKey(POSITIVE, "Sensitivity") + buildKey(NEGATIVE, "Specificity") + buildKey("#E69F00", "PPV") + buildKey("#56B4E9", "NPV"))}
    </div>`;
}

function createView(root, scores) {
  root.innerHTML = buildMarkup(scores);
  const indexBy = (attribute) => Object.fromEntries([...root.querySelectorAll(`[${attribute}]`)].map((element) => [element.getAttribute(attribute), element]));
  const texts = indexBy("data-text"), drawings = indexBy("data-drawing"), cells = indexBy("data-cell"), inputs = indexBy("name");
  const drawn = {};
  const setText = (name, text) => assign(texts[name].firstChild ?? texts[name].appendChild(new Text()), "data", text);
  const draw = (name, markup) => drawn[name] !== markup && (drawings[name].innerHTML = drawn[name] = markup);

  // The host places the sentence, which opens its page, and may do so a moment later.
  let sentence;
  function showSentence(text) {
    sentence = text;
    const element = document.getElementById("what-if-sentence");
    if (element) assign(element.firstChild ?? element.appendChild(new Text()), "data", text);
    else if (root.isConnected) requestAnimationFrame(() => showSentence(sentence));
  }

  function paintSliders(data, points, prevalence) {
    const labels = points.length > 1 ? ["Rule out below", "Rule in from"] : [`Threshold: call a sample ${data.titles[1]} from`];
    points.forEach((point, index) => {
      const input = inputs[`threshold-${index}`];
      setText(`label-${index}`, point.threshold === null ? "Threshold:" : labels[index]);
      setText(`threshold-${index}`, point.thresholdText);
      assign(input, "step", 1 / (data.rows.length - 1));
      assign(input, "value", point.threshold ?? 0.5);
      input.setAttribute("aria-valuetext", `${point.thresholdText}: sensitivity ${point.texts.sensitivity[0]}, specificity ${point.texts.specificity[0]}`);
    });
    const shown = prevalence ?? data.studyPrevalence;
    const focused = root.getRootNode().activeElement;
    if (focused !== inputs.prevalence) assign(inputs.prevalence, "value", Math.round(50 * Math.log10(shown)) / 50);
    inputs.prevalence.setAttribute("aria-valuetext", `${+(100 * shown).toPrecision(3)}%: PPV ${texts.ppv.textContent}, NPV ${texts.npv.textContent}`);
    if (focused !== inputs.percent) assign(inputs.percent, "value", +(100 * shown).toPrecision(prevalence === null ? 3 : 6));
    setText("reset", prevalence === null ? "as in this study" : `Reset to ${+(100 * data.studyPrevalence).toPrecision(3)}%`);
    assign(inputs.reset, "disabled", prevalence === null);
  }

  function paintScores(data, points, prevalence) {
    // With two thresholds, the first decides what is missed and the second what is recalled.
    const isOfRuleIn = (name) => name === "specificity" || name === "ppv";
    const select = (pair, name) => (isOfRuleIn(name) ? pair.at(-1) : pair[0]);
    for (const { name, title } of scores) {
      const [value, low, high] = formatScore(select(points, name), name, prevalence);
      setText(`title-${name}`, points.length > 1 ? `${title}, rule-${isOfRuleIn(name) ? "in" : "out"}` : title);
      setText(name, value);
      setText(`${name}-interval`, value === "–" ? "undefined here" : `${low} to ${high}`);
      setText(`${name}-pinned`, data.pinned ? `Pinned: ${formatScore(select(data.pinned, name), name, data.pinnedPrevalence ?? null)[0]}` : "");
      assign(texts[name].parentElement, "hidden", points.length > 1 && (name === "f1" || name === "accuracy"));
    }
  }

  function paintConfusion(data, [first, second]) {
    const headers = second ? ["Ruled out", "Indeterminate", "Ruled in"] : [`Called ${data.titles[0]}`, "", `Called ${data.titles[1]}`];
    headers.forEach((header, column) => setText(`column-${column}`, header));
    const outcomes = [["true negatives", "", "false positives"], ["false negatives", "", "true positives"]];
    let unsureCount = 0;
    for (const row of [0, 1]) {
      const below = 2 * row, above = 2 * row + 1, last = second ?? first;
      const counts = [first.counts[below], Math.max(0, first.counts[above] - last.counts[above]), last.counts[above]];
      const labels = [first.countTexts[below], formatCount(counts[1]), last.countTexts[above]];
      unsureCount += counts[1];
      setText(`row-${row}`, `Truly ${data.titles[row]}`);
      counts.forEach((count, column) => {
        const opacity = Math.round(20 + (140 * count) / (first.counts[below] + first.counts[above])).toString(16);
        cells[`${row}-${column}`].style.background = (column === 1 ? GREY : column === 2 * row ? BRAND : POSITIVE) + opacity;
        setText(`count-${row}-${column}`, labels[column]);
        setText(`outcome-${row}-${column}`, outcomes[row][column]);
      });
    }
    if (!second) return showSentence(first.sentence);
    const total = first.counts.reduce((sum, count) => sum + count), [tn, , fn] = first.counts, [, fp, , tp] = second.counts;
    showSentence(
      `The model rules out ${formatCount(tn + fn)} of the ${formatCount(total)} samples, and ${first.countTexts[2]} of those are ${data.titles[1]} (false negatives). ` +
      `It rules in ${formatCount(fp + tp)}, and ${second.countTexts[1]} of those are not (false positives). ` +
      `The other ${formatCount(unsureCount)} (${Math.round((100 * unsureCount) / total)}%) are indeterminate.`,
    );
  }

  function paintPeople(points, prevalence) {
    const counts = countPeople(points, prevalence), size = choosePopulationSize(prevalence);
    const names = {
      found: "found (true positives)", unsureCase: "indeterminate, with it", missed: "missed (false negatives)",
      recalled: "recalled for nothing (false positives)", unsureOther: "indeterminate, without it", cleared: "cleared (true negatives)",
    };
    const [first, last] = [points[0], points.at(-1)];
    const isPossible = { found: last.sensitivity[0] > 0, missed: first.sensitivity[0] < 1, recalled: last.specificity[0] < 1, cleared: first.specificity[0] > 0 };
    for (const [name, count] of Object.entries(counts)) setText(name, `${!count && isPossible[name] ? "fewer than 1" : formatCount(count)} ${names[name]}`);
    setText("people-title", `Of ${formatCount(size)} people, ${formatCount(counts.found + counts.unsureCase + counts.missed)} have the condition`);
    setText("scale", size > 1000 ? `A symbol is ${size / 1000} people.` : "");
    draw("people", definePatterns());
    draw("people-markers", drawPeople(counts, size / 1000));
  }

  let painted = {};
  function paint(data, points, prevalence) {
    const shown = prevalence ?? data.studyPrevalence, pinned = data.pinned ?? [];
    for (const element of root.querySelectorAll("[data-shown=zone], [data-shown=slider-1]")) assign(element, "hidden", points.length < 2);
    paintScores(data, points, prevalence);
    paintSliders(data, points, prevalence);
    paintConfusion(data, points);
    paintPeople(points, shown);
    if (painted.data !== data) {
      setText("negative", data.titles[0]);
      setText("positive", data.titles[1]);
      draw("histogram", drawHistogram(data.histogram));
      draw("roc", drawRoc(data.roc));
    }
    if (painted.data !== data || painted.shown !== shown) draw("curves", drawCurves(data.rows, (row, name) => computePredictiveValue(row, name, shown)));
    painted = { data, shown };
    draw("histogram-markers", drawThresholds(points, pinned));
    draw("roc-markers", drawRocMarkers(points, pinned));
    draw("curves-markers", drawCurveMarkers(points, pinned));
  }

  for (const figure of root.querySelectorAll("[data-chart]")) figure.querySelector("button").onclick = () => downloadChart(figure);
  return { inputs, paint };
}

function downloadChart(figure) {
  const layers = [...figure.querySelectorAll(".canvas svg")];
  const content = `<svg xmlns="http://www.w3.org/2000/svg" viewBox="${layers[0].getAttribute("viewBox")}" font-family="sans-serif">${layers.map((layer) => layer.innerHTML).join("")}</svg>`;
  Object.assign(document.createElement("a"), { href: `data:image/svg+xml,${encodeURIComponent(content)}`, download: `${figure.dataset.chart}.svg` }).click();
}
