"""Many centres on wide rows: training on 8-bit rows, through an index of the centres."""
