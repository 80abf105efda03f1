"""The painter optimises the preview's picture towards the references' strokes and the flow's vector."""
