"""The statistics that every command shares, on NumPy and SciPy alone.

The plan is limma's. A `Design` says which rows make a replicate. `GroupMoments` reduces the rows to the replicates'
means, `Contrasts` compares each arm with its control, and `testing` moderates the variances and corrects the p-values.
"""
