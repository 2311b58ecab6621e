"""The sentence with which the page and the terminal both begin."""

from vstbench.verdict.findings import Findings


def what_you_run(findings: Findings) -> str:
    """Every gain is measured from this, so a reader must be able to see that it is wrong."""
    now = findings.comparison.verdict.query("is_current == True")
    if now.empty:
        return ""
    label = now["base"].iloc[0]
    own_components = findings.results.provenance.get("reductions", {}).get(label, {}).get("components")
    name = findings.names.method_in_sentence(label)
    if own_components and not name.endswith(" components"):
        name += f" with {own_components} principal components"
    if name.endswith(" components"):
        name += " (PCs)"
    return f"We assume that you now run {name}. If not, name yours with vstbench run --current."
