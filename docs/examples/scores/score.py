import sys

import pandas as pd

# Only an empty field is missing; pandas would take the text NA for that too.
reviews = pd.read_csv(sys.stdin, dtype={"stars": "Int64"}, keep_default_na=False, na_values=[""])
reviews["words"] = reviews["text"].fillna("").str.split().str.len()
reviews["score"] = reviews["stars"] / 5
reviews.to_csv(sys.stdout, index=False)
