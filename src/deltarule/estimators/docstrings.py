"""The parts of the estimators' docstrings that several share, written once."""

import inspect
from typing import TypeVar

T = TypeVar("T")

_PARTS = {
    "categorical": """
categorical : list of column names, default=None
    Columns to take as categories whatever they hold, such as numbers that are really codes.
""",
    "as_table": """
categorical : list of column names, default=None
    Columns to one-hot encode whatever they hold. Given any list, X is read as a table, whose
    missing values are imputed. So is a frame that holds text or dates.
""",
    "class_weight": """
class_weight : "balanced" or dict, default=None
    A weight for each class. "balanced" gives every class the same total.
""",
    "pos_label": """
pos_label : class label, default=None
    The class that precision, recall, any threshold and `contributions` are about. Of two classes,
    the default is the one that is 1, true or yes, and otherwise the rarer.
""",
    "tweedie_power": """
tweedie_power : float, default=1.5
    The variance grows as the mean raised to this power, from Poisson's 1 to gamma's 2.
""",
    "running": """
random_state : int or RandomState, default=None
    On a CPU, an integer gives the same model every time, on any number of threads.
n_threads : int, default=None
    By default as many as will help.
device : {"cpu", "gpu", "jax-cpu", "numpy"}, default="cpu"
    Where to train. "gpu" and "jax-cpu" need JAX, and "numpy" runs the plain equations.
callbacks : list of callables, default=None
    Each is given a `Progress` after each epoch, and returns True to stop. See also `Checkpoint`.
verbose : bool, default=False
    Print each epoch's loss.
""",
    "fitted": """
n_features_in_ : int
feature_names_in_ : ndarray of str
    The columns seen in `fit`. Only if they had names.
plan_ : FitPlan
    What was decided for the fit, and why. Print it.
held_out_ : dict or None
    The held-out scores, if `deltarule.train` or `deltarule.tune` fitted it.
""",
    "mlp": """
hidden_layer_sizes : int or sequence of int, default=(100,)
    The width of each hidden layer.
activation : str or list of str, default="relu"
    "relu", "gelu", "silu", "leaky_relu", "elu", "softplus", "tanh", "sigmoid" (or "logistic")
    or "identity"; or one of those for each hidden layer.
activation_slope : float, default=None
    The α of hidden logistic, tanh, leaky ReLU and ELU units: 0.1 for leaky ReLU, else 1.
output_activation : str, default=None
    Any hidden activation, "softmax" or "exp". By default the one that suits the task and loss.
solver : {"adam", "muon", "sgd", "lbfgs"}, default="adam"
    "muon" is Muon for the hidden layers' weights, and Adam for the rest. Under a cosine schedule
    it usually reaches Adam's error in a fraction of the epochs.
max_iter : int, default=200
    The most epochs, or iterations of L-BFGS.
batch_size : int or "auto", default="auto"
    Rows in a minibatch. "auto" is 200, or all if there are fewer.
learning_rate_init : float, default=0.001
    Muon steps at 20 times this rate under a cosine schedule, and at 3 times under any other, so
    that one default suits every solver.
learning_rate : {"constant", "invscaling", "adaptive", "cosine"}, default="constant"
    The schedule, for Adam and Muon too. "cosine" falls to 0 over `max_iter` epochs.
warmup : float, default=0
    The share of the `max_iter` epochs over which the rate first rises from 0.
power_t : float, default=0.5
    The exponent of "invscaling".
momentum, nesterovs_momentum : float and bool, default=0.9 and True
    For SGD and Muon.
beta_1, beta_2, epsilon : float, default=0.9, 0.999 and 1e-8
    For Adam, alone or beside Muon.
max_fun : int, default=15000
    The most loss evaluations of L-BFGS.
alpha : float, default=0.0001
    The strength of L2 regularisation.
weight_decay : float, default=0
    Decoupled weight decay: at each step the weights shrink by this times the learning rate.
dropout, input_dropout : float, default=0
    The share of hidden units, and of inputs, dropped at each step.
max_norm : float, default=None
    A limit on the norm of each unit's incoming weights.
early_stopping : bool, default=False
    Stop by the score on validation rows, and keep the best epoch's weights.
validation_fraction : float, default=0.1
    The share of the rows held out for that, unless `fit` is given `X_val`.
tol, n_iter_no_change : float and int, default=1e-4 and 10
    Stop when the loss or score has not improved by `tol` for more than this many epochs.
    A run that is no better than a constant guess has not converged, and goes on.
init : "glorot", "he", float, (low, high), Network or path, default="glorot"
    The first weights: scikit-learn's, He's, or uniform within ±r or within a range. Or the layers
    of a `Network`, a saved MLP or a TOML network, for as long as their shapes fit. They keep their
    activations, unless `activation` is set to another than its default.
frozen_layers : int, default=0
    How many of the first layers training leaves as they are, with `init` or in a later fit.
shuffle, sampling : bool and {"shuffle", "replacement"}, default=True and "shuffle"
    Whether each epoch's rows are reordered, or drawn with replacement.
scale : bool, default=True
    Standardise the columns, and a regression's targets if the output is linear.
dtype : {"float32", "float64", "bfloat16"}, default="float32"
    The precision of the weights. "bfloat16" keeps them in float32, and rounds the factors of
    training's matrix products where that is faster.
warm_start : bool, default=False
    Let `fit` start from the fitted weights.
""",
    "mlp_fitted": """
coefs_, intercepts_ : list of ndarray
    Each layer's weights (inputs, outputs) and biases, for unscaled inputs and targets.
loss_curve_, validation_scores_ : list of float
    The training loss and any validation score, by epoch.
n_iter_ : int
    The epochs of the last fit.
network_ : Network
    A copy of the fitted network.
""",
    "tabular": """
monotonic_cst : dict or list, default=None
    For columns of numbers, by name or with one entry for each column: 1 if the prediction may only
    rise with it, -1 if it may only fall, or 0. It holds for every row, outside the range of
    training too. A classifier must have two classes, and it is of the positive one's probability.
preset : {"default", "fast"}, default="default"
    "fast" trains one recipe in place of several, in about a sixth of the time, for about 1% more
    error.
time_limit : float, default=None
    Seconds. The schedule is shortened, and later recipes are left out, to end by about then.
n_folds : int, default=5
    Each recipe trains this many networks, each validated on its own cross-validation fold.
cv : splitter, array of shape (rows,) or column name, default=None
    Your own folds: a scikit-learn splitter that tests each row once, or a fold for each row. A
    column of folds is not an input.
counts : bool, default=None
    Whether each row stands for as many individuals as its weight. By default they do if the same
    inputs come once with each outcome.
duplicates : bool, default=None
    Whether repeated rows are copies made by mistake, which no fold should part, or else will come
    again. By default the pattern of the repeats decides.
recipes : list of dict, default=None
    Hyperparameters to train in place of the default ones, such as [{"width": 256}]. The keys
    are width, depth, activation, epochs, learning_rate, dropout, input_dropout, weight_decay,
    bin_rate, solver, batch_scale, gain_rate, frequency, early_stopping and screened.
    `deltarule.tune` searches for them.
""",
    "tabular_rows": """
X : pandas, polars, Arrow or Dask frame, array, or list of dicts
    Numbers, categories, free text, dates and missing values. Cells such as "1,197 cc" or
    "31/01/2024" are read as a file's would be.
y : array of shape (rows,) or (rows, outputs)
sample_weight : array of shape (rows,), optional
groups : column name or array of shape (rows,), optional
    The subject of each row. A subject's rows stay within one validation fold. A column of
    groups is not an input.
time : column name or array of shape (rows,), optional
    Dates or numbers that order the rows. The folds are then made of whole periods. A column of
    times is still an input.
""",
    "validation_rows": """
X_val, y_val : optional
    Rows for early stopping, mixing and calibration, in place of folds. No weight is trained on
    them, and every member trains on all of X.
""",
    "tabular_fitted": """
recipes_ : list of dict
    The recipes that were kept. Not saved.
out_of_fold_ : ndarray
    For each training row of some weight, the probabilities or the prediction of the networks
    that did not train on it; or for each row of `X_val`. Not saved.
""",
}


def with_shared_parts(kind: T) -> T:
    """Fill in each {part} of the docstring of a class or a method."""
    text = inspect.cleandoc(kind.__doc__ or "")
    for name, part in _PARTS.items():
        text = text.replace(f"{{{name}}}", part.strip())
    kind.__doc__ = text
    return kind
