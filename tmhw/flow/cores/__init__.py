"""The kinds of core, one class each.

To add a kind, subclass `base.Core` (or `learning.LearningCore`), give it a folder under `templates`, and list it in
`registry.KINDS`. Nothing else in the flow knows one kind from another.
"""
