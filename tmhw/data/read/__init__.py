"""From a data file to a `Dataset`, in three steps that `dataset.py` takes one after the other.

1. Read: `files.py` opens a file of any format, and gives its arrays or a `Table` of text.
2. Match: `matching.py` says which of a table's columns are the features, the answers and the groups.
3. Convert: `features.py` and `targets.py` turn the text of those columns into values.

Encoding those values as bits is the model's work.
"""
