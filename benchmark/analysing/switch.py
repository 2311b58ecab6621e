"""What `diff` returns."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from html import escape
from textwrap import fill

import pandas as pd

from vstbench.analysing.analysis import TOP_MARKERS
from vstbench.analysing.fates import AFTER, BEFORE, GAINED, KEPT, LOST, MERGED, RESHUFFLED, SIDES, SPLIT
from vstbench.catalogue.names import Names
from vstbench.catalogue.prose import in_words
from vstbench.results.tables import DIFF_KEY, DIFF_PREFIX, Results

TABLES = ("agreement", "cells", "clusters", "genes", "markers")
MOST_NAMED = 8
#: A cluster that overlaps less with its like under other seeds is unsteady.
STEADY = 0.75
NOTABLE_SHARE = 0.1
NOTABLE_ARI = 0.05
#: Of the median depth.
SHALLOW = 0.5
FATES = (KEPT, SPLIT, MERGED, RESHUFFLED)


@dataclass(frozen=True, eq=False, repr=False)
class Diff:
    """What a switch from one pipeline to another does to an analysis. Printing it says so in words.

    Attributes
    ----------
    dataset : str
        The name of the data set.
    before, after : str
        The specs of the two pipelines.
    agreement : DataFrame
        The adjusted Rand index, `ari`, `between` the two pipelines' clusters, and between each one's and those that
        it gives under four other seeds.
    cells : DataFrame
        Each cell's depth and, under each pipeline, its cluster and its place on the map.
    clusters : DataFrame
        A row for each `side` and `cluster`, with its `fate`: kept, split, merged or reshuffled.
    genes : DataFrame
        Each gene that either pipeline takes as variable, with its `change`: gained, lost or kept.
    markers : DataFrame
        The same for the 20 top markers of each pair of matching clusters.

    Examples
    --------
    >>> import vstbench as vb
    >>> cells = vb.simulate("cell_types", cells=150, genes=600, types=3, fold=8)
    >>> diff = vb.diff(cells, "scanpy+pca[n=5]", "pearson+pca[n=5]", resolution=0.3)
    >>> print(diff.ari, diff.crosstab.shape)
    1.0 (3, 3)
    """

    dataset: str
    before: str
    after: str
    agreement: pd.DataFrame
    cells: pd.DataFrame
    clusters: pd.DataFrame
    genes: pd.DataFrame
    markers: pd.DataFrame
    names: Names = field(default_factory=Names)

    def __repr__(self) -> str:
        return "\n".join(fill(line, 100, subsequent_indent="  ") for line in [self.title, *self.sentences()])

    def _repr_html_(self) -> str:
        items = "".join(f"<li>{escape(sentence)}</li>" for sentence in self.sentences())
        return f"<b>{escape(self.title)}</b><ul>{items}</ul>{self.crosstab.to_html()}"

    @property
    def title(self) -> str:
        """The two pipelines in words."""
        return f"{self.dataset}: from {self.names.method(self.before)} to {self.names.method(self.after)}"

    @property
    def ari(self) -> float:
        """The adjusted Rand index of the two pipelines' clusters: 1 if they are the same, and 0 by chance."""
        return float(self.agreement.loc[self.agreement["between"] == "switch", "ari"].item())

    @property
    def ari_of_seeds(self) -> float:
        """The same between two seeds of the first pipeline, as a mean over four pairs."""
        return self._ari_of_seeds(BEFORE)

    @property
    def ari_of_seeds_after(self) -> float:
        """The same for the second pipeline."""
        return self._ari_of_seeds(AFTER)

    @property
    def crosstab(self) -> pd.DataFrame:
        """The number of cells in each cluster before the switch, by row, and after it, by column."""
        return pd.crosstab(self.cells["cluster_before"].rename(BEFORE), self.cells["cluster_after"].rename(AFTER))

    @property
    def in_brief(self) -> str:
        """The main finding alone."""
        if self.ari == 1:
            return "The clusters stay the very same."
        before, after = (self._side(side) for side in SIDES)
        fates = [f"{(before['fate'] == fate).sum()} {fate}" for fate in FATES if (before["fate"] == fate).any()]
        number = "as now" if len(after) == len(before) else f"in place of {len(before)}"
        text = f"You would get {_clusters(len(after))} {number}, with {in_words(fates)}."
        if not self._is_beyond_seeds:
            text += " Another random seed can change about as much."
        return text

    @property
    def loss_of_steadiness(self) -> str:
        """A sentence, if notably more cells would lie in clusters that change with the seed."""
        unsteady = self.clusters[self.clusters["steadiness"] < STEADY]
        old, new = (unsteady.loc[unsteady["side"] == side, "cells"].sum() / len(self.cells) for side in SIDES)
        if new - old < NOTABLE_SHARE:
            return ""
        return f"Clusters get less stable: {new:.0%} of the cells lie in ones that shift with the seed (now {old:.0%})."

    def sentences(self) -> list[str]:
        """The findings, the most important first.

        Returns
        -------
        list of str
            One or two sentences for each finding.
        """
        found = [self._of_agreement(), *self._of_fates(), self._of_seeds(), self._of_depth(), self._of_shallow()]
        found += [self._of_genes(), self._of_markers()]
        return [sentence for sentence in found if sentence]

    @property
    def _is_beyond_seeds(self) -> bool:
        of_seeds = self.agreement.loc[self.agreement["between"] != "switch", "ari"]
        return bool(self.ari < of_seeds.min() - NOTABLE_ARI)

    def _ari_of_seeds(self, side: str) -> float:
        return float(self.agreement.loc[self.agreement["between"] == f"seeds {side}", "ari"].mean())

    def _side(self, side: str) -> pd.DataFrame:
        return self.clusters[self.clusters["side"] == side]

    def _of_agreement(self) -> str:
        n_before, n_after = (len(self._side(side)) for side in SIDES)
        if self.ari == 1:
            return f"Both pipelines put the {len(self.cells):,} cells into the very same {_clusters(n_before)}."
        amount = "more" if self._is_beyond_seeds else "hardly more"
        return (
            f"The switch changes the clusters {amount} than another random seed can. The {len(self.cells):,} cells "
            f"form {_clusters(n_before)} before it and {n_after} after, which agree at {self.ari:.2f} (the adjusted "
            f"Rand index, where 1 is identical). Two seeds agree at {self.ari_of_seeds:.2f} before the switch and at "
            f"{self.ari_of_seeds_after:.2f} after it."
        )

    def _of_fates(self) -> Iterator[str]:
        """Clusters are named with their markers, by which a reader knows them."""
        if self.ari == 1:
            return
        before, after = (self._side(side) for side in SIDES)
        kept = before.loc[before["fate"] == KEPT, "cluster"]
        if len(kept):
            yield f"Old {self._marked(BEFORE, kept)} {'is' if len(kept) == 1 else 'are'} kept."
        for row in before[(before["fate"] == SPLIT)].itertuples():
            parts = self._marked(AFTER, row.counterparts.split(", "))
            yield f"Old {self._marked(BEFORE, [row.cluster])} splits into new {parts}."
        for row in after[after["fate"] == MERGED].itertuples():
            parts = self._marked(BEFORE, row.counterparts.split(", "))
            yield f"Old {parts} merge into new {self._marked(AFTER, [row.cluster])}."
        reshuffled = before.loc[before["fate"] == RESHUFFLED, "cluster"]
        if len(reshuffled):
            yield f"The cells of old {self._marked(BEFORE, reshuffled)} are reshuffled among the new clusters."

    def _marked(self, side: str, clusters: Iterable[int | str]) -> str:
        markers = self._side(side).set_index("cluster")["marked_by"]
        numbers = map(int, clusters)
        return in_words(
            (f"{number} ({markers[number]})" if markers[number] else number for number in numbers), MOST_NAMED
        )

    def _of_shallow(self) -> str:
        is_shallow = self.clusters["median_depth"] < SHALLOW * self.cells["depth"].median()
        shallow = self._old_and_new(is_shallow, with_markers=True)
        if not shallow:
            return ""
        return f"The cells of {shallow} have under half of the usual molecules: they may be a small type, or damaged."

    def _of_seeds(self) -> str:
        unsteady = self._old_and_new(self.clusters["steadiness"] < STEADY)
        return f"Do not read much into {unsteady}: another seed alone draws other borders there." if unsteady else ""

    def _of_depth(self) -> str:
        twinned = self._old_and_new(self.clusters["depth_twin"].notna())
        if not twinned:
            return "No cluster differs from an adjacent one in sequencing depth and in nothing else."
        return (
            f"Sequencing depth may be all that sets apart {twinned}: each differs from an adjacent cluster in depth, "
            "and in hardly any gene."
        )

    def _old_and_new(self, is_named: pd.Series, with_markers: bool = False) -> str:
        """These rows of the clusters in words; empty if there are none."""
        phrases = []
        for side, age in zip(SIDES, ("old", "new"), strict=True):
            named = self.clusters.loc[is_named & (self.clusters["side"] == side), "cluster"]
            if len(named):
                noun = "cluster" if len(named) == 1 else "clusters"
                phrases.append(
                    f"{age} {noun} {self._marked(side, named) if with_markers else in_words(named, MOST_NAMED)}"
                )
        return " or ".join(phrases)

    def _of_genes(self) -> str:
        gained, lost, kept = (self.genes.loc[self.genes["change"] == change, "gene"] for change in (GAINED, LOST, KEPT))
        if gained.empty and lost.empty:
            return f"Both pipelines use the same {len(kept):,} variable genes."
        return (
            f"The variable genes number {len(kept) + len(lost):,} before and {len(kept) + len(gained):,} after: "
            f"{len(kept):,} are kept, {len(gained):,} gained{_led_by(gained)} and "
            f"{len(lost):,} lost{_led_by(lost)}."
        )

    def _of_markers(self) -> str:
        kept_clusters = self._side(BEFORE).query("fate == @KEPT")
        pairs = pd.MultiIndex.from_arrays([kept_clusters["cluster"], kept_clusters["counterparts"].astype(int)])
        is_of_kept = self.markers.set_index(["cluster_before", "cluster_after"]).index.isin(pairs)
        old = self.markers[is_of_kept].dropna(subset="rank_before")
        if old.empty:
            return ""
        share = (old["change"] == KEPT).mean()
        return f"In the clusters that are kept, {share:.0%} of the top {TOP_MARKERS} markers stay in the top."


def tables_of(diffs: Iterable[Diff]) -> dict[str, pd.DataFrame]:
    """As a folder of results has them."""
    pieces = defaultdict(list)
    for diff in diffs:
        key = dict(zip(DIFF_KEY, (diff.dataset, diff.before, diff.after), strict=True))
        for name in TABLES:
            table = getattr(diff, name)
            pieces[DIFF_PREFIX + name].append(table.assign(**key)[[*key, *table]])
    return {name: pd.concat(tables, ignore_index=True) for name, tables in pieces.items()}


def stored_diffs(results: Results) -> Iterator[Diff]:
    """Each that has all of its tables."""
    tables = results.tables
    if not all(DIFF_PREFIX + name in tables for name in TABLES):
        return
    for _, key in tables[f"{DIFF_PREFIX}agreement"][DIFF_KEY].drop_duplicates().iterrows():
        own = {}
        for name in TABLES:
            table = tables[DIFF_PREFIX + name]
            own[name] = table[(table[DIFF_KEY] == key).all(axis=1)].drop(columns=DIFF_KEY).reset_index(drop=True)
        yield Diff(**key, **own, names=Names(results.provenance))


def _clusters(n: int) -> str:
    return "one cluster" if n == 1 else f"{n} clusters"


def _led_by(genes: pd.Series) -> str:
    return f" (led by {', '.join(genes[:3])})" if len(genes) else ""
