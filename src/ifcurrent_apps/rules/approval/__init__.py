"""From a proposed version to the current one, by a person or automatically."""
