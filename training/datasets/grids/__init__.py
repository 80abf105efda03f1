"""Three ways to make a content x style grid to train on."""
