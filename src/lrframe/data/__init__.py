"""From files to batches: readers, the data spec, data modules and samplers."""
