"""A training step with every number, or the reasons for a Tabular model's prediction.

sources, fitted, network_file, exercise
                    from a network, a fitted model or a TOML file to an `Explanation`
step, mistakes      the numbers, of backpropagation and of the perceptron's rule
step_scenes, row_scenes, batch_scenes, output_equations, mistake_scenes
                    those numbers as a series of `scenes`, written with `formulas` and `matrices`
forward_scenes      a network of step units, which has no gradient
reasons             a prediction's contributions, and their scenes
view                labels, notes, and which units are shown
diagram, plane, waterfall
                    the scenes' drawings
result              the scenes as text or a page, and the numbers as JSON
"""

from .result import Explanation
from .sources import explain
