"""New training rows that take each feature from a random sample of their class."""

import numpy as np

_MAX_ATTEMPTS = 20


def augment_rows(
    inputs: np.ndarray, labels: np.ndarray, degree: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Grow each class to `degree` times its size, or until no distinct new row is found."""
    if degree == 1:
        return inputs, labels
    seen = {row.tobytes() for row in inputs}
    rows, row_labels = [inputs], [labels]
    for label in np.unique(labels):
        members = inputs[labels == label]
        remaining_count = len(members) * (degree - 1)
        for _ in range(_MAX_ATTEMPTS):
            source_rows = rng.integers(len(members), size=(max(remaining_count, 32), members.shape[1]))
            drawn = {row.tobytes(): row for row in np.take_along_axis(members, source_rows, axis=0)}
            new_keys = [key for key in drawn if key not in seen][:remaining_count]
            seen.update(new_keys)
            rows.append(np.array([drawn[key] for key in new_keys]).reshape(-1, inputs.shape[1]))
            row_labels.append(np.full(len(new_keys), label))
            remaining_count -= len(new_keys)
            if not remaining_count:
                break
    return np.concatenate(rows), np.concatenate(row_labels)
