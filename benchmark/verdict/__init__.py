"""From scores to advice.

`repeats` groups a metric's replicates and gives their intervals, `purposes` says which score decides what,
`candidates` lists the whole pipelines, `standings` ranks them and `wording` makes `advice` of that, with its
`track_record`. `comparison` joins those into tables, and `findings` shapes the scores for the terminal, the page and
the figures. `prospects` says before a run what a verdict would lack.
"""
