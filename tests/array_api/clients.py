"""Runs functions of SciPy and scikit-learn on Tensors and on NumPy arrays, and pickles what it saw.

SciPy reads SCIPY_ARRAY_API when it is imported, so this is a process of its own.
"""

import pickle
import sys
import traceback
from pathlib import Path
from unittest import mock

import numpy as np

import gcops as gc
import gcops.runtime.tensor

# Each is an expression in `x` and `y`, matrices of positive floats, and `labels` for their rows.
CLIENTS = [
    "stats.zscore(x, axis=1)",
    "stats.skew(x)",
    "stats.kurtosis(x, bias=False)",
    "stats.gmean(x, axis=1)",
    "stats.variation(x, axis=1)",
    "stats.sem(x)",
    "stats.rankdata(x, axis=1).astype(x.dtype)",
    "special.logsumexp(x, axis=1)",
    "special.softmax(x, axis=0)",
    "special.log_softmax(x)",
    "fft.fft(x)",
    "fft.irfft(fft.rfft(x, axis=0), axis=0)",
    "fft.fftshift(fft.fftn(x))",
    "preprocessing.MinMaxScaler().fit(x).transform(y)",
    "preprocessing.StandardScaler().fit(x).transform(y)",
    "preprocessing.Normalizer().fit_transform(x)",
    "preprocessing.KernelCenterer().fit_transform(x @ x.T)",
    "preprocessing.PolynomialFeatures().fit_transform(x[:, :3])",
    "naive_bayes.GaussianNB().fit(x, labels).predict_proba(y)",
    "metrics.pairwise.rbf_kernel(x, y)",
    "metrics.pairwise.cosine_similarity(x, y)",
    "metrics.r2_score(x, y, multioutput='raw_values')",
    "metrics.mean_absolute_error(x, y, multioutput='raw_values')",
]


def observe(client, modules, inputs):
    tensors = {name: gc.asarray(x) for name, x in inputs.items()}
    runtime = gcops.runtime.tensor
    spy = mock.patch.object(runtime, "download", wraps=runtime.download)
    with spy as download, gc.trace() as events:
        result = eval(client, modules | tensors)
    reads = [call.args[1:] for call in download.call_args_list]
    return {
        "type": type(result).__name__,
        "got": np.asarray(result),
        "want": eval(client, modules | inputs),
        "dispatches": sum(event.kind == "dispatch" for event in events),
        "inputs read": [n for n, x in tensors.items() if any(x._buffer is r[0] for r in reads)],
        "largest read": max((end - begin for _, begin, end in reads), default=0),
    }


def main(path):
    import sklearn
    from scipy import fft, special, stats
    from sklearn import metrics, naive_bayes, preprocessing

    sklearn.set_config(array_api_dispatch=True)
    modules = fft, special, stats, metrics, naive_bayes, preprocessing
    named = {module.__name__.partition(".")[2]: module for module in modules}
    rng = np.random.default_rng(0)
    x, y = rng.uniform(0.5, 2, (2, 48, 12)).astype(np.float32)
    inputs = {"x": x, "y": y, "labels": rng.integers(0, 3, len(x))}
    seen = {}
    for client in CLIENTS:
        try:
            seen[client] = observe(client, named, inputs)
        except Exception:
            seen[client] = {"error": traceback.format_exc()}
    Path(path).write_bytes(pickle.dumps(seen))


if __name__ == "__main__":
    main(sys.argv[1])
