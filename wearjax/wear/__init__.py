"""From a mask to a reference edge, a wear width, a verdict and a remaining life."""
