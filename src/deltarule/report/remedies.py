"""What to try against overfitting and underfitting."""

from deltarule.model.record import Model
from .layers import LayerHealth

FADED = 0.01  # The first layer's deltas, as a share of the output's.


def against_overfitting(model: Model) -> str:
    if model.estimator == "Perceptron":
        return "Try more rows, fewer columns, or a penalty on the weights."
    if model.settings.get("solver") == "lbfgs":
        return "Try more L2 regularisation (alpha) or a smaller network. More rows help most."
    stop = "" if model.settings.get("early_stopping") else "early stopping, "
    return f"Try {stop}dropout, L2 regularisation (alpha), a smaller network, or more rows."


def against_underfitting(model: Model) -> str:
    losses, settings = model.history.losses, model.settings
    if model.encoding.embedded:
        return "Try a longer time limit, or tuning."
    if model.estimator == "Perceptron":
        return "A perceptron can only draw straight boundaries. Try an MLP with a hidden layer."
    if all(layer.activation == "identity" for layer in model.net.layers[:-1]):
        return "This network is linear. Add a hidden layer with an activation such as relu."
    if len(losses) < 5 or losses[-1] < 0.99 * losses[len(losses) * 4 // 5 - 1]:
        return "Training seems to have ended too soon. Try more epochs or a higher learning rate."
    scale = "" if settings.get("scale") else "scaled inputs, "
    return f"Try {scale}more hidden units, less regularisation, or another learning rate."


def causes(layers: list[LayerHealth]) -> list[tuple[str, str, str]]:
    """What its layers show of why a model is weak: each cause, its evidence and its remedy."""
    found = []
    if dead := _mostly(layers, "dead"):
        evidence = f"{dead} are off for every row, and cannot learn."
        found.append(("Dead units", evidence, "Try a lower learning rate, or leaky_relu."))
    if stuck := _mostly(layers, "saturated"):
        evidence = (
            f"{stuck} are at a flat end of their activation for nearly every row, so little "
            "gradient gets through."
        )
        advice = "Try scaled inputs, smaller initial weights, a lower learning rate, or relu."
        found.append(("Saturated units", evidence, advice))
    if not found and layers[2:] and layers[0].delta < FADED * layers[-1].delta:
        ratio = float(f"{layers[-1].delta / max(layers[0].delta, 1e-15):.2g}")
        evidence = (
            f"The deltas in the first hidden layer are about {ratio:,.0f} times smaller than at "
            "the output, so the early layers hardly learn."
        )
        advice = "Try He's initial weights, a smaller alpha, or fewer layers."
        if any(health.layer.activation in ("logistic", "tanh") for health in layers[:-1]):
            advice = "Try relu units, which pass a gradient back whole, or fewer layers."
        found.append(("Vanishing gradients", evidence, advice))
    return found


def _mostly(layers: list[LayerHealth], state: str) -> str:
    """The counts of the layers in which most units are "dead", or "saturated"."""
    return " and ".join(
        f"{count} of the {health.layer.units} units in {health.name}"
        for health in layers
        if (count := getattr(health, state) or 0) > health.layer.units / 2
    )
