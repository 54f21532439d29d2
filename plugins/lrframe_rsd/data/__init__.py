"""Named data sets for domain adaptation in regression."""
