"""Steps that even out the cells after a transform: the three versions of PFlogPF."""

import numpy as np

from vstbench.datasets.compute import Floats
from vstbench.datasets.errors import Undefined
from vstbench.datasets.parameters import OptionalPositive, Target
from vstbench.methods.base import Method
from vstbench.methods.log1p import Log1p, Log1pRaw
from vstbench.methods.matrix.normalised import Normalised
from vstbench.methods.matrix.rescaling import rescaled
from vstbench.methods.matrix.values import Values
from vstbench.methods.steps.base import Step


class Centre(Step):
    """Less each cell's mean over genes."""

    step = "centre"

    def change(self, values: Values) -> Values:
        return rescaled(values, cell_centre=_cell_sums(values) / values.shape[1])


class Size(Step):
    """Size normalisation: each cell is scaled so that its values have the same sum."""

    step = "size"

    def learn_from(self, z: Normalised) -> None:
        self.total_ = float(_cell_sums(z.values).mean())

    def change(self, values: Values) -> Values:
        sums, size = _cell_sums(values), np.abs(values.moments.mean).sum() + np.sqrt(values.moments.variance).sum()
        if min(sums.min(), self.total_) <= 1e-9 * size:
            raise Undefined(f"+size divides by the sum of a cell's values, which {self.base_.spec} leaves at 0 or less")
        return rescaled(values, cell_weight=self.total_ / sums)


class PFlogPF(Centre):
    """The shifted centred log-ratio: log1p, less each cell's mean over genes."""

    name = "pflogpf"

    def __init__(self, target: Target = None) -> None:
        self.target = target

    def make_base(self) -> Method:
        return Log1p(self.target)


class PFlog1pPF(Size):
    """The PFlogPF of 2022 (Booeshaghi et al.): log1p, scaled so that every cell has the same sum."""

    name = "pflog1ppf"

    def __init__(self, target: Target = None) -> None:
        self.target = target

    def make_base(self) -> Method:
        return Log1p(self.target)


class PFlog(Centre):
    """log(1 + 4 * alpha * count) less each cell's mean, with no division by depth; alpha is estimated if not given."""

    name = "pflog"

    def __init__(self, alpha: OptionalPositive = None) -> None:
        self.alpha = alpha

    def make_base(self) -> Method:
        return Log1pRaw(self.alpha)


def _cell_sums(values: Values) -> Floats:
    return values.operator() @ np.ones(values.shape[1])
