"""The scikit-learn estimators, and the importers that make them from other libraries' models."""
