"""From a microphone to the samples of a machine. `tmhw.model.bands` is the specification."""
