"""Setups that each show one thing. The tests hold every lesson to what it says."""

from typing import NamedTuple


class Lesson(NamedTuple):
    name: str  # In the menu.
    title: str
    text: str
    shared: str  # Settings, as in the page's address.
    setups: dict[str, str]  # By label, what each adds to those. The lesson opens on the first.


LESSONS = {
    "perceptron": Lesson(
        "Perceptron",
        "A perceptron learns AND, and fails XOR",
        "Press Play. The ringed point is the next to be visited, and the line moves only if that "
        "point is on the wrong side of it. On AND, the mistakes stop. On XOR they never do, since "
        "no straight line has all the orange points on one side and all the blue on the other.",
        "size=20&noise=0.1&rule=perceptron&mode=online&rate=0.5&speed=10",
        {"AND": "data=and", "XOR": "data=xor"},
    ),
    "hidden": Lesson(
        "Hidden layer",
        "A hidden layer makes XOR separable",
        "Press Play, and watch the hidden space. Each hidden unit learns one soft line. Together "
        "they fold the plane until the two blue points or the two orange ones lie side by side, "
        "and then the output's straight line can separate the classes. From other initial weights, "
        "two units can get stuck.",
        "data=xor&hidden=2&activation=tanh&mode=batch&rate=1&speed=50",
        {"A good start": "seed=0", "A bad start": "seed=1"},
    ),
    "linear": Lesson(
        "Linear layers",
        "Linear layers collapse into one",
        "With no activation, a layer multiplies by a matrix, and a product of matrices is one "
        "matrix. However long it trains, every unit's picture is a ramp and the boundary is a "
        "straight line. Give the same network tanh, and it closes the circle.",
        "data=circles&hidden=6,6,6&rate=0.1",
        {"No activation": "activation=identity", "tanh": "activation=tanh"},
    ),
    "rate": Lesson(
        "Learning rate",
        "A rate too high",
        "Every step here follows the exact gradient, so a small enough one must lower the loss. "
        "A step that is too long jumps across the valley, and the loss zigzags and never settles. "
        "On a curve, where the output has no bound, each jump can be longer than the last, until "
        "the numbers overflow.",
        "hidden=8&mode=batch&speed=10",
        {
            "Rate 1": "data=circles&activation=relu&rate=1",
            "Rate 30": "data=circles&activation=relu&rate=30",
            "Rate 2, on a curve": "data=curve&activation=tanh&rate=2",
        },
    ),
    "online": Lesson(
        "Online or batch",
        "Online against batch",
        "Batch learning takes one exact step in an epoch, and its loss falls smoothly. Online "
        "learning takes a rough step for every point, so its loss is jagged, but far lower after "
        "as many epochs. Run one for about 20 epochs and then the other: the last run stays in the "
        "loss chart, in grey.",
        "data=circles&size=100&hidden=6&rate=0.1",
        {"Batch": "mode=batch&speed=2", "Online": "mode=online&speed=300"},
    ),
    "vanishing": Lesson(
        "Vanishing gradients",
        "Sigmoid gradients vanish, and ReLU's do not",
        "Watch the gradient by layer, where each line of the scale is ten times the last. A "
        "sigmoid's slope is at most ¼, so the error shrinks at every layer on its way back, the "
        "first layers hardly move, and nothing is learnt. ReLU's slope is 1 wherever it is on.",
        "data=circles&hidden=6,6,6,6,6,6&rate=0.03",
        {"Sigmoid": "activation=logistic", "ReLU": "activation=relu"},
    ),
    "overfitting": Lesson(
        "Overfitting",
        "Too many units overfit",
        "There are only 60 noisy points to learn from. A large network bends around every one of "
        "them: its training loss falls to nothing, while its loss on the hollow, held-out points "
        "rises. A small network cannot follow the noise, and nor can a large one with a penalty.",
        "data=moons&size=60&noise=0.6&activation=relu&mode=batch&solver=adam&rate=0.01&speed=50",
        {
            "64 and 64 units": "hidden=64,64&alpha=0",
            "2 units": "hidden=2",
            "With an L2 penalty": "hidden=64,64&alpha=1",
        },
    ),
    "approximation": Lesson(
        "Approximation",
        "One hidden layer approximates a curve",
        "Each hidden unit is one soft step, whose place and steepness are learnt. The output adds "
        "those steps up. Two make a rough copy of the curve, and ten follow every bend. With "
        "enough of them, one layer comes as close as you like to any continuous curve.",
        "data=curve&activation=tanh&solver=adam&rate=0.03",
        {"2 units": "hidden=2", "10 units": "hidden=10"},
    ),
}
