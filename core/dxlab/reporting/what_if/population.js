// The only arithmetic of the component: the prevalence is continuous, so Python cannot tabulate it.

// Bayes' rule. `part` is 0 for the value, and 1 or 2 for a limit: both values rise with either estimate.
function computePredictiveValue(point, name, prevalence, part = 0) {
  const sensitivity = point.sensitivity[part], specificity = point.specificity[part];
  const [right, wrong] = name === "ppv"
    ? [prevalence * sensitivity, (1 - prevalence) * (1 - specificity)]
    : [(1 - prevalence) * specificity, prevalence * (1 - sensitivity)];
  return right / (right + wrong);
}

function computeScore(point, name, prevalence, part) {
  if (name === "ppv" || name === "npv") return computePredictiveValue(point, name, prevalence, part);
  const found = prevalence * point.sensitivity[part], cleared = (1 - prevalence) * point.specificity[part];
  return name === "accuracy" ? found + cleared : (2 * found) / (1 + found - cleared);
}

// With enough decimals that a rare condition's PPV is not 0% and its NPV not 100%.
function formatPercentage(value) {
  if (Number.isNaN(value)) return "–";
  const distance = Math.min(value, 1 - value);
  return `${(100 * value).toFixed(distance > 1e-12 && distance < 0.01 ? Math.min(5, Math.ceil(-Math.log10(distance)) - 1) : 1)}%`;
}

// The value and its limits. `prevalence` is null for the study's own.
function formatScore(point, name, prevalence) {
  if (prevalence === null || name === "sensitivity" || name === "specificity") return point.texts[name];
  return [0, 1, 2].map((part) => computeScore(point, name, prevalence, part)).map((value) => (name === "f1" ? value.toFixed(2) : formatPercentage(value)));
}

// 1,000 people, or 100,000 where those would include fewer than ten cases.
const choosePopulationSize = (prevalence) => (prevalence >= 0.01 ? 1000 : 100000);

// Integer counts that sum to the population's size, by the names of SYMBOLS.
function countPeople([first, second = first], prevalence) {
  const size = choosePopulationSize(prevalence), cases = Math.round(size * prevalence), others = size - cases;
  const missed = cases - Math.round(cases * first.sensitivity[0]), cleared = Math.round(others * first.specificity[0]);
  const found = Math.min(cases - missed, Math.round(cases * second.sensitivity[0]));
  const recalled = others - Math.max(cleared, Math.round(others * second.specificity[0]));
  return { found, unsureCase: cases - missed - found, missed, recalled, unsureOther: others - cleared - recalled, cleared };
}
