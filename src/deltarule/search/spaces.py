"""What is searched."""

from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)

TABULAR_SPACE: dict[str, BaseDistribution] = {
    "width": IntDistribution(32, 192, step=32),
    "depth": IntDistribution(1, 4),
    "activation": CategoricalDistribution(["mish", "relu", "elu"]),
    "learning_rate": FloatDistribution(0.2, 3, log=True),
    "dropout": FloatDistribution(0, 0.4),
    "input_dropout": FloatDistribution(0, 0.2),
    "weight_decay": FloatDistribution(1e-3, 0.05, log=True),
    "epochs": IntDistribution(8, 64, log=True),
    "bin_rate": FloatDistribution(0.02, 2, log=True),
}
MLP_SPACE: dict[str, BaseDistribution] = {
    "width": IntDistribution(16, 512, log=True),
    "depth": IntDistribution(1, 4),
    "activation": CategoricalDistribution(["relu", "leaky_relu", "elu", "tanh"]),
    "learning_rate_init": FloatDistribution(2e-4, 5e-2, log=True),
    "dropout": FloatDistribution(0, 0.5),
    "weight_decay": FloatDistribution(1e-4, 1, log=True),
}
