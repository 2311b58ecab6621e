"""Valid counts: readers, checks and named public data, and the base that the other layers share."""
