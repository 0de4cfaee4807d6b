"""One HTML page about a model and some labelled rows."""

import io
import re
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd
from markupsafe import Markup

from deltarule import __version__, measures, pages
from deltarule.data.dataset import Dataset
from deltarule.data.scores import Scores
from deltarule.files import PathLike, write_atomically
from deltarule.model.evaluation import Evaluation
from deltarule.model.record import Model
from deltarule.model.segments import segment_scores
from deltarule.model.words import text_encoders
from deltarule.notes import Note
from . import curves, diagnosis, influence, planes, plots, regression
from .axes import Axes, legend_above
from .common import ORANGE, shown_name
from .comparisons import MOST_ROWS as CURVE_ROWS
from .comparisons import comparisons, held_out_records, with_training
from .drift import drift
from .layers import FEWEST_ROWS, layer_health, main_member
from .worst import worst_rows

MOST_ROWS = 100_000
MOST_EFFECTS, MOST_OUTPUTS = 5, 3
INK = "#010203"  # The page's style sheet turns this into its text colour, light or dark.
STYLE = {
    **dict.fromkeys(("text.color", "axes.labelcolor", "xtick.labelcolor", "ytick.labelcolor"), INK),
    **dict.fromkeys(("axes.edgecolor", "xtick.color", "ytick.color"), "#8a93a0"),
    "svg.fonttype": "none",  # Text stays text, for the browser's fonts to draw.
    "font.size": 10,
}


@dataclass(frozen=True)
class Picture:
    title: str
    caption: str
    svg: Markup
    large: bool


def write_report(
    model: Any,
    X: Any,
    y: Any,
    path: PathLike,
    sample_weight: Any = None,
    *,
    title: str | None = None,
    by: Sequence["pd.Series[Any]"] = (),
    place: Callable[[int], str] = "row {}".format,
    notes: Sequence[str] = (),
    spelt: Callable[[str], str] = str,
) -> None:
    """`by` are columns to score each value of, and `place` says where a row of X, counted from 0,
    is to be found. `notes` are the reader's. `spelt` gives a message with its options as the user
    would type them."""
    found: list[Note] = []
    whole = Evaluation.of(model, X, y, sample_weight, found)
    sample = whole.sample(MOST_ROWS)
    record, scores = sample.model, sample.scores
    segments = segment_scores(sample, by)
    rises = influence.importances(sample)
    drifted = drift(sample, list(rises.index))
    layers = [] if record.estimator == "Perceptron" else layer_health(sample)
    data, compared = (record, sample.data, None), comparisons(sample)
    findings = diagnosis.diagnose(sample, compared, layers, drifted)
    page = pages.render(
        "report.html",
        title=title,
        version=__version__,
        ink=INK,
        model=record,
        shapes=list(dict.fromkeys("-".join(map(str, m.net.widths)) for m in record.members)),
        n_rows=len(whole.data),
        n_columns=len(record.encoding.used_columns),
        scores=scores,
        comparisons=compared,
        held_out=held_out_records(record),
        measures=measures.MEASURES,
        notes=[*map(spelt, [*notes, *found]), *record.monitor.notes(whole.data.X)],
        choices=[spelt(str(c)) for c in record.plan.choices] if record.plan else (),
        guess=measures.baseline_title(scores.to_json()).lower(),
        remark=measures.remark(scores.to_json()),
        ranking=list(_ranking(sample, data)),
        thresholds=curves.threshold_table(sample),
        weighted=sample.data.weights is not None,
        findings=[replace(each, evidence=spelt(each.evidence)) for each in findings],
        segments=[measures.segment_table(scores.to_json(), *each) for each in segments.items()],
        learning=[*_planes(sample, data), *_learning(sample)],
        errors=list(_errors(sample, scores, data)),
        columns=list(_columns(sample, rises)),
        words={name: influence.telling_words(sample, name) for name in text_encoders(record)},
        drift=drifted,
        worst=worst_rows(sample, list(rises.index), place),
        layers=layers,
        inside=list(_inside(data)) if len(layers) > 1 else [],
    )
    write_atomically(path, page.encode(errors="replace"))


Data = tuple[Model, Dataset, None]  # The first arguments of a plot.


def _picture(
    title: str,
    caption: str,
    plot: Callable[..., Axes],
    *data: Any,
    large: bool = False,
    **more: Any,
) -> Picture:
    from matplotlib import style
    from matplotlib.figure import Figure

    text = io.StringIO()
    with style.context(["default", STYLE | {"svg.hashsalt": title}]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # The browser has its own fonts.
        figure = Figure((8, 7) if large else (4, 3.3), layout="constrained")
        plot(*data, ax=figure.subplots(), **more)
        blank = dict.fromkeys(("Creator", "Date", "Format", "Type"))
        figure.savefig(text, format="svg", transparent=True, metadata=blank)
    svg = text.getvalue()
    svg = re.sub(r'<g id="[^"]*"', "<g", svg[svg.index("<svg") :])  # Every figure has the same ids.
    return Picture(title, caption, Markup(svg), large)


def _planes(sample: Evaluation, data: Data) -> Iterator[Picture]:
    if planes.has_two_inputs(sample.model) and len(sample.data.X.dropna()):
        title = "Predicted surface" if sample.task == "regression" else "Decision boundary"
        caption = "The marks are rows. The shading is what the model predicts at each point."
        yield _picture(title, caption, planes.decision_boundary, *data)
    if planes.two_unit_layer(main_member(sample)) is not None:
        caption = "The rows as the two hidden units see them, over what the later layers predict."
        yield _picture("Hidden space", caption, planes.hidden_space, *data)


def _loss_beside_these_rows(sample: Evaluation, ax: Axes) -> Axes:
    plots.learning_curve(sample.model, ax)
    errors = with_training(sample.sample(CURVE_ROWS))
    if errors and not sample.model.history.mistakes:
        ax.plot(
            [1, max(2, len(sample.model.history.losses))], [errors.here] * 2, "--", color=ORANGE
        )
        legend_above(ax, ax.lines, ["training rows", "these rows, at the end"])
        ax.set_ylabel("loss")
        ax.set_ylim(top=max(ax.get_ylim()[1], 1.1 * errors.here))
    return ax


def _learning(sample: Evaluation) -> Iterator[Picture]:
    model = sample.model
    if model.history.losses:
        caption = (
            "They fall to 0 only if a straight boundary can separate the classes."
            if model.history.mistakes
            else "What training minimised, with any dropout, penalty and scaling. Lower is better."
        )
        title = "Mistakes" if model.history.mistakes else "Training loss"
        yield _picture(title, caption, _loss_beside_these_rows, sample)
    if model.history.scores:
        caption = "On rows held out of training. A turn for the worse is overfitting."
        yield _picture("Validation", caption, plots.validation_curve, model)


def _errors(sample: Evaluation, scores: Scores, data: Data) -> Iterator[Picture]:
    if sample.task == "regression":
        for c, name in enumerate(sample.names[:MOST_OUTPUTS]):
            of = f": {name}" if len(sample.names) > 1 else ""
            caption = "A perfect model would put every row on the dashed line."
            yield _picture(f"Predictions{of}", caption, regression.predictions, *data, output=c)
            caption = "A level band is good. A curve is a missed pattern; a fan, uneven noise."
            yield _picture(f"Residuals{of}", caption, regression.residuals, *data, output=c)
            caption = "Where the lines part, predictions of that size run high or low."
            plot = regression.actual_and_expected
            yield _picture(f"Actual and expected{of}", caption, plot, *data, output=c)
            if regression.time_column(sample.model):
                caption = "A line that climbs, or leaves 0, shows a model that is growing stale."
                plot = regression.error_over_time
                yield _picture(f"Error over time{of}", caption, plot, *data, output=c)
        return
    caption = "Counts of rows: blue where the model is right, and orange where it is wrong."
    if scores.confusion is None:
        yield _picture("Confusion, by label", caption, plots.confusion_matrix, *data)
    else:
        counts = scores.confusion, scores.classes
        large = len(scores.confusion) > plots.FEW_CLASSES
        yield _picture("Confusion matrix", caption, plots.confusion_cells, *counts, large=large)
    if sample.model.has_probabilities:
        caption = "On the dashed line, a probability means what it says. Bars are 95% intervals."
        yield _picture("Calibration", caption, plots.calibration, *data)


def _ranking(sample: Evaluation, data: Data) -> Iterator[Picture]:
    if not curves.rankings(sample):
        return
    caption = "Each point is a threshold. The dashed line is a random guess."
    yield _picture("ROC curve", caption, curves.roc_curve, *data)
    caption = "How many of the flagged rows are right, as more of the class is caught."
    yield _picture("Precision and recall", caption, curves.precision_recall_curve, *data)
    caption = "How many times as common the class is among the likeliest rows as among all."
    yield _picture("Lift", caption, curves.lift_curve, *data)


def _columns(sample: Evaluation, rises: "pd.Series[float]") -> Iterator[Picture]:
    model = sample.model
    caption = "How much worse the model gets when one column is shuffled."
    if len(rises) < len(sample.data.X.columns):
        caption += f" The {len(rises)} that its gradients point to were tried."
    yield _picture("Permutation importance", caption, plots.importance_bars, sample, rises)
    notable = rises[rises > max(0, rises.max() / 100)].index
    for column in [name for name in notable if model.encoding.kind(name) != "text"][:MOST_EFFECTS]:
        title = f"Effect of {shown_name(model, column)}"
        yield _picture(title, "", plots.effect, model, sample.data, column, names=sample.names)


def _inside(data: Data) -> Iterator[Picture]:
    caption = "A steep fall from right to left means that the gradient vanishes on its way back."
    yield _picture("Gradient sizes", caption, plots.gradient_sizes, *data)
    caption = "A dead unit is always off. A saturated one is nearly always at one of its limits."
    if len(data[1]) >= FEWEST_ROWS:
        yield _picture("Units at work", caption, plots.unit_health, *data)
