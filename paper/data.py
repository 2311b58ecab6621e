"""The data that experiments run on: public sets in the roles of the papers' own, and simulations."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from anndata import AnnData

import vstbench as vb

LABELS = "cell_type"
QUICK_CELLS = 300
QUICK_GENES = 500

#: The stand-ins of each role. A user's own files take their place.
ROLES = {
    "droplets": ("pbmc3k", "kang_ifnb"),
    "sorted": ("pbmc_facs",),
    "deep": ("celllines_celseq2", "celllines_dropseq"),
    "controls": ("ercc_svensson1", "ercc_svensson2", "ercc_klein", "ercc_zheng", "rnamix_even"),
    "mixtures": ("rnamix_celseq2",),
    "bulk": ("eiad_reference", "eiad_query"),
    "margins": (),
}
#: The column that an experiment needs of a role's data.
COLUMNS = {"sorted": LABELS, "mixtures": "mixture", "bulk": "tissue"}


@dataclass(frozen=True)
class SimulatedInput:
    """A simulation, which is drawn afresh for each replicate. `spec` is None for an experiment that makes its own."""

    name: str
    spec: str | None = None
    #: Whether the role `margins`, if it is filled, lends its depths and its genes' shares.
    takes_margins: bool = False

    def draw(self, seed: int, quick: bool, margins: AnnData | None) -> AnnData | None:
        if self.spec is None:
            return None
        parameters: dict[str, Any] = {"cells": QUICK_CELLS, "genes": QUICK_GENES} if quick else {}
        if margins is not None:
            parameters["data"] = margins
        return expressed(vb.simulate(self.spec, seed=seed, **parameters))


NULL = SimulatedInput("null", "null")
TOY = SimulatedInput("toy")


class DataSet(NamedTuple):
    role: str
    name: str
    adata: AnnData

    @property
    def key(self) -> str:
        return f"{self.role}/{self.name}"


@dataclass
class AvailableData:
    """The data sets that could be had, and for each role why others could not."""

    sets: list[DataSet] = field(default_factory=list)
    missing: dict[str, dict[str, str]] = field(default_factory=dict)

    @classmethod
    def gather(
        cls, roles: Iterable[str], folder: Path | None, supplied: Mapping[str, Sequence[Any]], quick: bool
    ) -> AvailableData:
        """A stand-in that cannot be had is left out; a supplied file that cannot be read is refused."""
        unknown = supplied.keys() - ROLES.keys()
        if unknown:
            raise vb.InputError(f"unknown role {min(unknown)!r}; choose from {', '.join(ROLES)}")
        if folder is not None and not folder.is_dir():
            raise vb.InputError(f"{folder} is not a folder")
        available = cls()
        for role in roles:
            found = _read_supplied(role, supplied[role]) if role in supplied else available._stand_ins(role, folder)
            if role == "bulk":
                found = _as_one_pair(found)
            available.sets += [DataSet(role, name, _prepared(adata, quick)) for name, adata in found.items()]
        return available

    def of_role(self, role: str | None) -> list[DataSet]:
        return [data for data in self.sets if data.role == role]

    def _stand_ins(self, role: str, folder: Path | None) -> dict[str, AnnData]:
        found = {}
        for name in ROLES[role]:
            try:
                found[name] = _stand_in(name, folder)
            except vb.InputError as error:
                self.missing.setdefault(role, {})[name] = str(error)
                logging.getLogger("vstbench").warning("Going on without %s", error)
        return found


def expressed(adata: AnnData, cells: int = 1) -> AnnData:
    """Without the genes detected in under so many cells, and then without the cells that have no counts."""
    adata = adata[:, adata.X.getnnz(axis=0) >= cells]
    return adata[depth(adata) > 0].copy()


def depth(adata: AnnData) -> np.ndarray:
    return np.asarray(adata.X.sum(axis=1), float).ravel()


def gene_means(adata: AnnData) -> np.ndarray:
    return np.asarray(adata.X.sum(axis=0), float).ravel() / adata.n_obs


def is_commonest_type(adata: AnnData) -> np.ndarray:
    """Cells without labels count as one type."""
    if LABELS not in adata.obs:
        return np.ones(adata.n_obs, bool)
    labels = adata.obs[LABELS]
    commonest = labels.astype("string").mode()[0]
    return (labels == commonest).to_numpy(bool, na_value=False)


def credit_of(adata: AnnData) -> dict[str, str]:
    return {key: adata.uns[key] for key in ("citation", "licence") if isinstance(adata.uns.get(key), str)}


def _stand_in(name: str, folder: Path | None) -> AnnData:
    if name != "kang_ifnb":
        return vb.read(name, folder=folder)
    if folder is None:
        raise vb.InputError(f"{name}: it has no download, so it is read only as {name}.h5ad in the folder of `data=`")
    adata = vb.read(name, folder=folder)
    adata.uns["citation"] = "Kang et al. 2018"
    return adata


def _read_supplied(role: str, given: Sequence[Any]) -> dict[str, AnnData]:
    if role == "bulk" and len(given) != 2:
        raise vb.InputError("the role bulk takes a reference and a query")
    if role == "margins" and len(given) != 1:
        raise vb.InputError("the role margins takes one data set")
    found: dict[str, AnnData] = {}
    for source in given:
        adata = vb.read(source)
        if role in COLUMNS and COLUMNS[role] not in adata.obs:
            raise vb.InputError(f"{source}: the role {role} needs the cells' groups in the column {COLUMNS[role]!r}")
        name = adata.uns.get("dataset_name", "data")
        if name in found:
            name = f"{name} ({len(found) + 1})"
        found[name] = adata
    return found


def _as_one_pair(found: dict[str, AnnData]) -> dict[str, AnnData]:
    """A reference and a query as one data set; nothing, if either is missing."""
    if len(found) < 2:
        return {}
    reference, query = found.values()
    both = vb.merge({"reference": reference, "query": query})
    citations = [str(adata.uns["citation"]) for adata in (reference, query) if "citation" in adata.uns]
    both.uns["citation"] = "; ".join(dict.fromkeys(citations))
    return {"+".join(found): both}


def _prepared(adata: AnnData, quick: bool) -> AnnData:
    """Without known doublets, and without spike-ins unless they are all that there is."""
    doublet = adata.obs.get("doublet")
    if doublet is not None and doublet.dtype == bool:
        adata = adata[~doublet.to_numpy()]
    is_spike_in = adata.var_names.str.startswith("ERCC-")
    if is_spike_in.mean() < 0.5:
        adata = adata[:, ~is_spike_in]
    adata = expressed(AnnData(sp.csr_matrix(adata.X), adata.obs, adata.var, dict(adata.uns)))
    adata.obs_names_make_unique()
    return _shrunk(adata) if quick else adata


def _shrunk(adata: AnnData) -> AnnData:
    """Random cells, and genes from the whole range of abundance."""
    cells = np.random.default_rng(0).permutation(adata.n_obs)[:QUICK_CELLS]
    adata = expressed(adata[np.sort(cells)], 5)
    by_abundance = np.argsort(-gene_means(adata))
    genes = by_abundance[:: adata.n_vars // QUICK_GENES + 1]
    return expressed(adata[:, np.sort(genes)])
