"""The painter: the preview, optimised towards the references' strokes and the flow's vector."""
