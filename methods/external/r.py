"""R scripts as methods, and the two that are shipped."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated

from vstbench.datasets.base.parameters import OptionalSeed, Positive, Rule, SampleSize
from vstbench.methods.external.command import External

Version = Annotated[int, Rule("1 or 2", lambda x: x in (1, 2))]


def r_command(script: Path, arguments: Mapping[str, object]) -> list[str]:
    return ["Rscript", str(script), *(f"{key}={value}" for key, value in arguments.items())]


class RSCTransform(External):
    """R's own sctransform::vst. It needs Rscript with sctransform and, for version 2, glmGamPoi.

    Parameters
    ----------
    version : {1, 2}, default 2
        The version of the model.
    n_genes : int or "all", default 2000
        How many genes are fitted; the others take their parameters from the trends.
    timeout : float, default 3600
        The seconds that one fit may take.
    seed : int, optional
        It fixes R's random numbers. By default it is the run's seed, or 0.
    """

    name = "r_sctransform"

    def __init__(
        self, version: Version = 2, n_genes: SampleSize = 2000, timeout: Positive = 3600, seed: OptionalSeed = None
    ) -> None:
        script = Path(__file__).with_name("sctransform.R")
        command = r_command(script, {"version": version, "n_genes": n_genes})
        super().__init__(command, timeout, seed)
        self.version = version
        self.n_genes = n_genes

    @property
    def residual(self) -> bool:
        return True


class RScran(External):
    """log(1 + count / size factor), with R's own scran::calculateSumFactors. It needs Rscript with scran.

    Parameters
    ----------
    timeout : float, default 3600
        The seconds that one fit may take.
    """

    name = "r_scran"
    has_log_markers = True

    def __init__(self, timeout: Positive = 3600) -> None:
        script = Path(__file__).with_name("scran.R")
        super().__init__(r_command(script, {}), timeout)
