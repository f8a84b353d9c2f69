"""Three numbers that show whether a table was read right, for each kind of data."""

DIGESTS = {
    "species": lambda table: [*table.shape, table.to_numpy().sum()],
    "counts": lambda data: [len(data.groups), data.counts.sum(), data.exposure.sum()],
    "survival": lambda trial: [len(trial.time), trial.event.sum(), trial.time.sum()],
    "measurements": lambda data: [len(data.y), len(set(data.group)), data.y.to_numpy().sum()],
}
