"""Five networks on six monthly variables, and the ANN's training algorithms and transfer functions."""

from dataclasses import replace
from itertools import product

from stationcast.run.catalogue import model
from stationcast.studies import charts, monthly
from stationcast.studies.design import Experiment, Paper, Setup

TRAINERS = ("trainbr", "trainlm", "trainbfg", "traincgp", "trainrp", "traingdm", "adam")
TRANSFER_FUNCTIONS = ("tansig", "purelin", "logsig", "poslin")


def _experiments(setup: Setup) -> list[Experiment]:
    found = [monthly.comparison(setup, charts.together, charts.scatter)]
    for ann in setup.named("ANN"):
        trainers = tuple(replace(model(ann, trainer=name), name=name) for name in TRAINERS)
        pairs = tuple(
            replace(model(ann, activation=hidden, output_activation=output), name=f"{hidden}-{output}")
            for hidden, output in product(TRANSFER_FUNCTIONS, repeat=2)
        )
        found += [
            Experiment(
                "training_algorithms",
                "The ANN's training algorithms",
                "Under their MATLAB names. All have the ANN's number of epochs and, where they use one, its "
                "learning rate.",
                monthly.trials(trainers, setup.leading),
            ),
            Experiment(
                "transfer_functions",
                "The ANN's transfer functions",
                "Each pair names the hidden layer's function, then the output's.",
                monthly.trials(pairs, setup.leading),
            ),
        ]
    return found + monthly.extras(setup)


PAPER = Paper(
    name="jinan",
    source="Monthly climate prediction with CNN-LSTM at Jinan (Scientific Reports, 2024), on Jinan's record "
    "of 1951-2022",
    freq="monthly",
    variables=("tmean", "tmin_extreme", "tmax_extreme", "precip", "rh", "sunshine"),
    models=monthly.presets("jinan", "ANN RNN LSTM CNN CNN-LSTM"),
    measures=("r", "rmse", "mae"),
    select=monthly.select,
    experiments=_experiments,
    folds=5,
    schemes=("blocked",),
)
