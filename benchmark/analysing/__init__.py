"""What a user does after normalising, and how that changes when they switch pipelines.

`analysis` clusters the cells under one pipeline, `markers` tests its clusters, `fates` follows clusters from one
pipeline to another, and `switch` holds the tables of that comparison and puts them into words.
"""
