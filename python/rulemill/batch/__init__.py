"""Many models at once: one for each data set, each group of a frame, or each target.

Neither scoring nor exporting a batch knows the kinds of term. `compiled` holds each model as the
kernel takes it, `routing` and `table` run the kernel over each model's rows, and `heads` turns the
sums into outputs. A new kind of model therefore needs a head. For export, `merging` and `lowering`
make one expression of all the models. What they differ in becomes a `Lookup` by the key, which is a
join in SQL and a Gather in ONNX.
"""

from rulemill.batch.fit import fit_many
from rulemill.batch.result import Fits

__all__ = ["Fits", "fit_many"]
