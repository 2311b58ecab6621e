"""`transform` from file to file: which fit is made, and in what order the result and the model are written."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from vstbench.applying import saved_fits
from vstbench.applying.reduction import Reduction
from vstbench.applying.transforming import Transformation, choose_method
from vstbench.catalogue.inputs import Reading
from vstbench.catalogue.recipes import make_method
from vstbench.datasets.base.errors import InputError
from vstbench.datasets.base.overwriting import Kind, replacing
from vstbench.datasets.reading.gene_lists import read_gene_lists
from vstbench.methods.storage import saving


@dataclass(frozen=True)
class TransformOptions:
    """The options of `vstbench transform`, beside those of its `Reading`. What is None was not given."""

    out: Path
    save_model: Path | None = None
    force: bool = False
    #: An input, and so never replaced.
    cell_table: str | None = None
    method: str | None = None
    model: str | None = None
    plug_in: tuple[str, ...] = ()
    pooled: bool = False
    hvg: int | None = None
    pcs: int | None = None
    hvg_by: str | None = None
    exclude: tuple[str, ...] = ()
    scale: bool | None = None
    values: bool = False
    corrected: bool = False

    def sample_column(self, reading: Reading) -> str | None:
        """The column whose samples each get a fit. Joining cells makes samples, which a saved model may ignore.

        So may a whole pipeline, whose spec says by `+per_sample` how the verdict judged it.
        """
        has_joined_cells = reading.merge or reading.meta_cells
        if self.pooled or (self.model is not None and has_joined_cells):
            return None
        if reading.sample is None and self.method is not None and make_method(self.method).fixes_components:
            return None
        return reading.sample_column

    def transformation(self, reading: Reading) -> Transformation:
        saved = None if self.model is None else saved_fits.load(self.model, self.plug_in)
        method, spec = choose_method(self.method, saved, self.sample_column(reading))
        exclude = read_gene_lists(self.exclude)
        reduction = Reduction.for_method(
            method, hvg=self.hvg, pcs=self.pcs, hvg_by=self.hvg_by, exclude=exclude, scale=self.scale
        )
        return Transformation(
            method=method,
            spec=spec,
            reduction=reduction,
            values=self.values,
            corrected=self.corrected,
            across_species=reading.across_species,
        )


def transform_files(data: str | Sequence[str], reading: Reading, options: TransformOptions) -> None:
    """Both outputs are claimed before the fit. The result is kept even if its model cannot be saved."""
    if options.plug_in and options.model is None:
        raise InputError("`plug_in=` is the code of a saved `model=`; to fit a plug-in, give it as `method=`")
    sources = [data] if isinstance(data, str) else data
    inputs = [*sources, options.model, options.cell_table]

    with ExitStack() as outputs:
        if options.save_model is not None:
            model_path = outputs.enter_context(replacing(options.save_model, Kind.MODEL, options.force, inputs))
        with replacing(options.out, Kind.RESULT, options.force, inputs) as path:
            transformation = options.transformation(reading)
            fitted = transformation.write(reading.open_cells(data), path)
        if options.save_model is not None:
            try:
                saving.write(fitted, model_path)
            except InputError as error:  # only the fit shows whether a plug-in's model can be saved
                raise InputError(f"{options.out} is written, but not the model: {error}") from None
