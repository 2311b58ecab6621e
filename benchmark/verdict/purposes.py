"""What people normalise for, and the one score that decides each. They are fixed, so that no result chooses its own.

Costs are shown beside a score, and decide nothing: each can be won by a method that destroys the signal.
"""

from typing import NamedTuple


class Judge(NamedTuple):
    """A metric from 0 to 1, of which more is better."""

    metric: str
    #: What a score of so many per cent is, for a reader who knows none of our terms.
    meaning: str
    #: Pipelines that are closer than this are equivalent.
    margin: float
    #: Whether `vstbench validate` has shown that it follows real truth. If not, it recommends nothing.
    predicts_truth: bool = True


class Cost(NamedTuple):
    """What a pipeline may be worse at, beside its score."""

    #: In the table of the verdict.
    name: str
    #: What it measures, and what a pipeline that is worse at it does, as parts of sentences.
    subject: str
    worse: str
    #: A smaller gap is not worth a word.
    notable: float = 0.05
    is_lower_better: bool = True
    #: How a value is written.
    form: str = "{:z.0%}"
    #: What a user who switches in spite of it must know.
    caution: str = ""


class Purpose(NamedTuple):
    name: str
    judge: Judge
    #: Those that decide instead, where the user has truth from outside the RNA counts.
    by_truth: tuple[Judge, ...]
    #: By metric.
    costs: dict[str, Cost]
    #: Why there is no choice, if all pipelines have the very same scores.
    if_alike: str = "every pipeline has the same score"
    #: Whether its score depends on the number of components.
    uses_components: bool = True

    def judge_named(self, metric: str) -> Judge:
        return next(judge for judge in (self.judge, *self.by_truth) if judge.metric == metric)


LEAKED_DEPTH = Cost(
    "leakage of depth",
    subject="how far sequencing depth shapes the components",
    worse="lets sequencing depth shape its components more",
)
MISSED_RARE = Cost(
    "purity of planted rare cells",
    subject="how well planted rare cells stay together",
    worse="separates planted rare cells less well",
    is_lower_better=False,
)
MISSED_GENES = Cost(
    "recall of planted genes",
    subject="how many planted genes are picked",
    worse="picks fewer of the genes with planted changes",
    is_lower_better=False,
)
WRONG_FOLD_CHANGES = Cost(
    "error in log2 fold changes",
    subject="the error in fold changes",
    worse="has a larger error in planted log2 fold changes",
    form="{:z.2f}",
)
FALSE_BY_T_TEST = Cost(
    "false markers by a t-test",
    subject="false markers in a t-test",
    worse="lets a t-test wrongly flag more of all genes when we halve some cells' counts",
)
FALSE_BY_RANK_TEST = Cost(
    "false markers by a rank test",
    subject="false markers in Wilcoxon's test",
    worse="lets Wilcoxon's test wrongly flag more of all genes when we halve some cells' counts",
    caution="So use a t-test with it.",
)

CLUSTERING = Purpose(
    name="clustering",
    judge=Judge(
        "heldout.neighbours",
        "how alike neighbouring cells are in UMIs that we hid from the pipeline; random cells get 0%",
        margin=0.01,
    ),
    by_truth=(
        Judge("known.purity", "the share of a cell's nearest neighbours that have its true label", margin=0.01),
        Judge(
            "known.protein",
            "how alike a cell and its nearest neighbours are in protein; random cells get 0%",
            margin=0.01,
        ),
    ),
    costs={"depth.injected": LEAKED_DEPTH, "planted.rare": MISSED_RARE},
)
CHOOSING_GENES = Purpose(
    name="choosing genes",
    judge=Judge(
        "planted.genes",
        "the share of the genes with planted changes that are picked as variable; a change is planted by "
        "altering a gene's counts in a few cells",
        margin=0.02,
        predicts_truth=False,
    ),
    by_truth=(
        Judge(
            "known.genes",
            "how well neighbours agree in their true labels or proteins, when only the genes differ",
            margin=0.01,
        ),
    ),
    costs={},
    if_alike="every pipeline uses the same genes, as on a panel of under 2,000, where there is nothing to choose",
    uses_components=False,
)
RARE_TYPES = Purpose(
    name="finding rare types",
    judge=Judge(
        "planted.rare",
        "the share of a planted rare cell's nearest neighbours that are of its type; a rare type is planted by "
        "altering some genes' counts in a few cells",
        margin=0.02,
        predicts_truth=False,
    ),
    by_truth=(
        Judge("known.rare", "the share of a rare cell's nearest neighbours that have its true label", margin=0.02),
    ),
    costs={"depth.injected": LEAKED_DEPTH, "planted.genes": MISSED_GENES},
)
MARKERS = Purpose(
    name="reading markers",
    judge=Judge(
        "heldout.markers",
        "the share of a cluster's top markers that are confirmed in cells that we set aside",
        margin=0.01,
    ),
    by_truth=(
        Judge(
            "known.markers",
            "the share of a label's top markers that are confirmed in cells that we set aside",
            margin=0.01,
        ),
    ),
    costs={
        "planted.fold_change_error": WRONG_FOLD_CHANGES,
        "depth.false_de": FALSE_BY_T_TEST,
        "depth.false_de_rank": FALSE_BY_RANK_TEST,
    },
    uses_components=False,
)
PURPOSES = (CLUSTERING, CHOOSING_GENES, RARE_TYPES, MARKERS)
DECIDING = tuple(judge.metric for purpose in PURPOSES for judge in (purpose.judge, *purpose.by_truth))
