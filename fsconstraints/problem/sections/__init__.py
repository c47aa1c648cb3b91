"""The sections of the HTML report. Each is a function from the `Evidence` to blocks of the page."""
