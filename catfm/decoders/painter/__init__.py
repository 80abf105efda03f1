"""The painter repaints a content picture in a manner. `pipeline` has its stages."""
