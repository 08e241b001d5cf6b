import pandas as pd
import pytest
from sklearn.datasets import load_iris, make_classification


@pytest.fixture(scope="session")
def iris():
    data = load_iris(as_frame=True)
    return data.data, data.target_names[data.target]


@pytest.fixture(scope="session")
def noisy():
    X, y = make_classification(600, 8, n_informative=6, n_classes=4, flip_y=0.05, random_state=0)
    return pd.DataFrame(X.round(2)).add_prefix("v"), y
